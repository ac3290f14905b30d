/* The engine: identify it, wait for it, stop it, and reach its cores. */

#define ABORT_MS 1000u /* For the engine to finish its open bursts, or the bus counts as dead */

static uint32_t get_register(const spe_engine *engine, uint32_t offset)
{
    return engine->port.read(engine->port.context, offset);
}

static void set_register(const spe_engine *engine, uint32_t offset, uint32_t value)
{
    engine->port.write(engine->port.context, offset, value);
}

static uint32_t now_ms(const spe_engine *engine)
{
    return engine->port.milliseconds(engine->port.context);
}

/* Return STATUS once it says done, or when the time is up. */
static uint32_t await_done(const spe_engine *engine, uint32_t timeout_ms)
{
    uint32_t before = now_ms(engine);
    for (uint64_t waited = 0;;) {
        /* The clock is read first, so that a thread held up here still looks once more. */
        uint32_t time = now_ms(engine), status = get_register(engine, REG_STATUS);
        waited += (uint32_t)(time - before);
        before = time;
        /* The clock may have been about to tick, so one more millisecond must pass. */
        if (FIELD(status, STATUS_DONE) || !timeout_ms || waited > timeout_ms)
            return status;
        uint32_t left_ms = waited < timeout_ms ? timeout_ms - (uint32_t)waited : 1;
        if (engine->port.sleep)
            engine->port.sleep(engine->port.context, left_ms);
    }
}

spe_status spe_abort(spe_engine *engine, spe_error *error)
{
    uint32_t status = get_register(engine, REG_STATUS);
    engine->running = NULL;
    if (FIELD(status, STATUS_BUSY)) {
        set_register(engine, REG_CONTROL, PLACED(1, CONTROL_ABORT));
        status = await_done(engine, ABORT_MS);
    }
    if (FIELD(status, STATUS_BUSY))
        return fail(error, SPE_DEAD_BUS,
                    "the memory bus is dead: the engine cannot finish its open bursts; "
                    "if it never does, restart the board", "");
    if (FIELD(status, STATUS_DONE))
        set_register(engine, REG_CONTROL, PLACED(1, CONTROL_ACKNOWLEDGE));
    return SPE_OK;
}

spe_status spe_open(spe_engine *engine, const spe_port *port, spe_error *error)
{
    if (!port->read || !port->write || !port->milliseconds)
        return fail(error, SPE_BAD_ARGUMENT, "a port needs read, write and milliseconds", "");
    engine->port = *port;
    engine->running = NULL;
    engine->config = engine->capabilities = 0;
    /* Nothing is written to an unknown device. */
    if (get_register(engine, REG_ID) != ENGINE_ID)
        return fail(error, SPE_WRONG_ENGINE,
                    "no streampe engine answers; check the address, and load a bitstream", "");
    if (get_register(engine, REG_VERSION) != SPE_ABI_VERSION)
        return fail(error, SPE_WRONG_ENGINE, "the engine has another ABI version", "");
    engine->config = get_register(engine, REG_CONFIG);
    engine->capabilities = get_register(engine, REG_CAPABILITIES);
    return spe_abort(engine, error);
}

/* Return the engine's number for a file's core, or MAX_CORES if it has none with that digest. */
static uint32_t core_number(const spe_engine *engine, const uint8_t *core)
{
    uint32_t cores = get_register(engine, REG_CORES);
    for (uint32_t number = 0; number < cores && number < MAX_CORES; number++) {
        if (get_register(engine, digest_registers[number]) == word(core, CORE_DIGEST))
            return number;
    }
    return MAX_CORES;
}

static spe_status check_engine(const spe_engine *engine, const spe_file *file, spe_error *error)
{
    const uint8_t *header = file->bytes;
    uint32_t config = word(header, HEADER_CONFIG), inputs = FIELD(config, CONFIG_INPUTS);
    /* The bits that the file has and the engine has not. They are only looked at for units. */
    uint32_t lacks_config = config & ~engine->config;
    uint32_t lacks_capabilities = word(header, HEADER_CAPABILITIES) & ~engine->capabilities;
    if (FIELD(config, CONFIG_DATA_WIDTH) != FIELD(engine->config, CONFIG_DATA_WIDTH))
        return fail(error, SPE_WRONG_ENGINE,
                    "the file is for another data width; compile it with this engine's manifest", "");
    for (size_t k = 0; k < LENGTH(units); k++) {
        if ((lacks_config & units[k].config) || (lacks_capabilities & units[k].capabilities))
            return fail(error, SPE_WRONG_ENGINE, "the engine lacks a unit", units[k].name);
    }
    if ((lacks_config >> CONFIG_BITS) || lacks_capabilities)
        return fail(error, SPE_WRONG_ENGINE, "the engine lacks a unit that is newer than this runtime", "");
    if (inputs && inputs != FIELD(engine->config, CONFIG_INPUTS))
        return fail(error, SPE_WRONG_ENGINE,
                    "the file is for another number of inputs; compile it with this engine's manifest",
                    "concat");
    for (uint32_t k = 0; k < count(header, HEADER_CORES); k++) {
        const uint8_t *core = ITEM(file, header, HEADER_CORES, CORE, k);
        if (core_number(engine, core) == MAX_CORES)
            return fail(error, SPE_WRONG_ENGINE, "the engine lacks a core, or has another version of it",
                        text(file, core, CORE_NAME));
    }
    return SPE_OK;
}

static spe_status access_core(const spe_program *program, const char *name, uint32_t offset,
                              uint32_t *value, int is_write, spe_error *error)
{
    const spe_engine *engine = program->engine;
    const spe_file *file = &program->file;
    uint32_t number = MAX_CORES, status;
    for (uint32_t k = 0; k < count(file->bytes, HEADER_CORES); k++) {
        const uint8_t *core = ITEM(file, file->bytes, HEADER_CORES, CORE, k);
        if (is_named(file, core, CORE_NAME, name))
            number = core_number(engine, core);
    }
    if (number == MAX_CORES)
        return fail(error, SPE_BAD_ARGUMENT, "the program uses no such core", name);
    if (offset > CORE_ACCESS_OFFSET_MAX || offset % sizeof *value)
        return fail(error, SPE_BAD_ARGUMENT, "the offset is too large, or no multiple of 4", name);
    if (engine->running)
        return fail(error, SPE_BUSY, "a run is under way; wait for it first", "");

    if (is_write)
        set_register(engine, REG_CORE_DATA, *value);
    set_register(engine, REG_CORE_ACCESS,
                 PLACED(offset, CORE_ACCESS_OFFSET) | PLACED(number, CORE_ACCESS_CORE) |
                     PLACED(is_write, CORE_ACCESS_WRITE));
    /* The engine ends an access that has no answer. The deadline is for an engine that is gone. */
    uint32_t start = now_ms(engine), waited;
    do {
        waited = now_ms(engine) - start;
        status = get_register(engine, REG_CORE_STATUS);
    } while (FIELD(status, CORE_STATUS_ACCESSING) && waited <= ABORT_MS);
    if (FIELD(status, CORE_STATUS_ACCESSING) || FIELD(status, CORE_STATUS_UNANSWERED))
        return fail(error, SPE_TIMEOUT, "a core did not answer on its control port, and was reset", name);
    if (FIELD(status, CORE_STATUS_REFUSED))
        return fail(error, SPE_FAULT, "a core answered with an error, or has no control port", name);
    if (!is_write)
        *value = get_register(engine, REG_CORE_DATA);
    return SPE_OK;
}

spe_status spe_core_read(const spe_program *program, const char *core, uint32_t offset,
                         uint32_t *value, spe_error *error)
{
    return access_core(program, core, offset, value, 0, error);
}

spe_status spe_core_write(const spe_program *program, const char *core, uint32_t offset,
                          uint32_t value, spe_error *error)
{
    return access_core(program, core, offset, &value, 1, error);
}
