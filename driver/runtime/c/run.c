/* Running. What the processor may have written is flushed at once, so no cache line is dirty
 * while the engine runs, and any may be invalidated. */

static spe_status sync_tensors(const spe_tensors *tensors, int (*operation)(void *, spe_memory),
                               spe_error *error)
{
    const spe_program *program = tensors->program;
    for (uint32_t k = 0; k < tensors->count; k++) {
        spe_memory memory = slot_memory(program, slot_at(tensors, k));
        TRY(sync_cache(program->engine, operation, memory, error));
    }
    return SPE_OK;
}

static spe_status call_host(spe_program *program, const uint8_t *stage, spe_error *error)
{
    const spe_port *port = &program->engine->port;
    uint32_t index = program->part++;
    const spe_part part = {index, items(&program->file, stage, STAGE_CONTENT),
                           count(stage, STAGE_CONTENT), tensors_of(program, stage, STAGE_INPUTS),
                           tensors_of(program, stage, STAGE_OUTPUTS)};
    TRY(sync_tensors(&part.inputs, port->invalidate, error));
    int has_failed = program->host(program->host_context, &part);
    TRY(sync_tensors(&part.outputs, port->flush, error));
    if (!has_failed)
        return SPE_OK;
    fail(error, SPE_HOST_FAILED, "the host could not run a part", "");
    if (error)
        error->step = part.index;
    return SPE_HOST_FAILED;
}

static void set_address(const spe_engine *engine, uint32_t low, uint32_t high, uint64_t address)
{
    set_register(engine, high, (uint32_t)(address >> 32));
    set_register(engine, low, (uint32_t)address);
}

/* Start a run, with a write window from the first to the last byte that it may write. */
static spe_status ring_doorbell(spe_program *program, const uint8_t *stage, spe_error *error)
{
    spe_engine *engine = program->engine;
    uint64_t first = UINT64_MAX, last = 0;
    /* A host may have started a program of its own, and a dead bus leaves the engine busy. */
    if (engine->running)
        return fail(error, SPE_BUSY, "a run is under way; wait for it first", "");
    TRY(spe_abort(engine, error));
    for (uint32_t k = 0; k < count(stage, STAGE_WRITES); k++) {
        const uint8_t *range = ITEM(&program->file, stage, STAGE_WRITES, RANGE, k);
        uint64_t base = table_entry(program, word(range, RANGE_BUFFER)).address;
        uint64_t range_first = base + word(range, RANGE_START);
        uint64_t range_last = base + word(range, RANGE_END) - 1;
        if (range_first < first)
            first = range_first;
        if (range_last > last)
            last = range_last;
    }
    set_address(engine, REG_LIST_LOW, REG_LIST_HIGH,
                table_entry(program, image_index(&program->file, program->stage)).address);
    set_address(engine, REG_WINDOW_FIRST_LOW, REG_WINDOW_FIRST_HIGH, first);
    set_address(engine, REG_WINDOW_LAST_LOW, REG_WINDOW_LAST_HIGH, last);
    engine->running = program;
    set_register(engine, REG_START, word(stage, STAGE_LIST_BYTES));
    return SPE_OK;
}

/* Do the host's parts up to the next run, and start that; or, after the last stage, finish. */
static spe_status advance(spe_program *program, spe_error *error)
{
    for (; program->stage < count(program->file.bytes, HEADER_STAGES); program->stage++) {
        const uint8_t *stage = stage_at(&program->file, program->stage);
        if (is_run(stage))
            return ring_doorbell(program, stage, error);
        TRY(call_host(program, stage, error));
    }
    return sync_tensors(&program->outputs, program->engine->port.invalidate, error);
}

/* Return the name of a core that has timed out, or else that of the step. */
static const char *fault_subject(const spe_program *program, uint32_t fault, uint32_t step)
{
    const spe_file *file = &program->file;
    const uint8_t *stage = stage_at(file, program->stage);
    for (uint32_t k = 0; fault == SPE_FAULT_TIMEOUT && k < count(file->bytes, HEADER_CORES); k++) {
        const uint8_t *core = ITEM(file, file->bytes, HEADER_CORES, CORE, k);
        uint32_t core_status = get_register(program->engine, REG_CORE_STATUS);
        uint32_t timed_out = FIELD(core_status, CORE_STATUS_TIMED_OUT);
        if ((timed_out >> core_number(program->engine, core)) & 1)
            return text(file, core, CORE_NAME);
    }
    if (step >= count(stage, STAGE_STEPS))
        return "";
    return text(file, ITEM(file, stage, STAGE_STEPS, STEP, step), STEP_NAME);
}

/* Say why a run did not end well, and stop it. */
static spe_status fail_run(spe_program *program, uint32_t status, spe_error *error)
{
    uint32_t fault = FIELD(status, STATUS_FAULT), step = get_register(program->engine, REG_STEP);
    const char *subject = fault_subject(program, fault, step);
    const char *message = "the engine reports a fault that this runtime does not know";
    spe_status result = SPE_FAULT;
    if (!FIELD(status, STATUS_BUSY) && !FIELD(status, STATUS_DONE)) {
        message = "the engine was reset, which lost the run; run it again";
    } else if (!fault) {
        message = "timeout: the run was still under way, and was aborted";
        fault = SPE_FAULT_ABORTED;
        result = SPE_TIMEOUT;
    } else if (fault < LENGTH(fault_descriptions)) {
        message = fault_descriptions[fault];
    }
    TRY(spe_abort(program->engine, error));
    fail(error, result, message, subject);
    if (error) {
        error->fault = fault;
        error->step = step;
    }
    return result;
}

spe_status spe_start(spe_program *program, spe_error *error)
{
    const spe_stats zero = {0, 0, 0, 0};
    spe_engine *engine = program->engine;
    if (engine->running)
        return fail(error, SPE_BUSY, "a run is under way; wait for it first", "");
    TRY(spe_abort(engine, error));
    program->stats = zero;
    program->stage = program->part = 0;
    TRY(sync_tensors(&program->inputs, engine->port.flush, error));
    TRY(sync_tensors(&program->outputs, engine->port.flush, error));
    return advance(program, error);
}

spe_status spe_wait(spe_program *program, uint32_t timeout_ms, spe_error *error)
{
    spe_engine *engine = program->engine;
    while (engine->running == program) {
        uint32_t status = await_done(engine, timeout_ms);
        if (!FIELD(status, STATUS_DONE) || FIELD(status, STATUS_BUSY) || FIELD(status, STATUS_FAULT))
            return fail_run(program, status, error);
        program->stats.cycles += get_register(engine, REG_CYCLES);
        program->stats.read_beats += get_register(engine, REG_READ_BEATS);
        program->stats.write_beats += get_register(engine, REG_WRITE_BEATS);
        program->stats.wrapped |= (int)FIELD(status, STATUS_WRAPPED);
        set_register(engine, REG_CONTROL, PLACED(1, CONTROL_ACKNOWLEDGE));
        engine->running = NULL;
        program->stage++;
        TRY(advance(program, error));
    }
    if (program->stage < count(program->file.bytes, HEADER_STAGES))
        return fail(error, SPE_FAULT, "the run was never started, has failed or was aborted", "");
    return SPE_OK;
}

spe_status spe_run(spe_program *program, uint32_t timeout_ms, spe_error *error)
{
    TRY(spe_start(program, error));
    return spe_wait(program, timeout_ms, error);
}
