/* Loading. The caller's memory is laid out as
 *
 *     table | each run's image | each buffer that has no binding
 *
 * The table has an spe_memory for each buffer, and then one for each stage's image. The table and
 * the images come first, so that a write window over these buffers does not cover them.
 */

static const spe_options no_options = {NULL, 0, NULL, NULL};
static const spe_memory no_memory = {NULL, 0, 0};

static spe_memory part_of(spe_memory whole, size_t offset, size_t size)
{
    spe_memory part = {whole.data ? (uint8_t *)whole.data + offset : NULL, whole.address + offset, size};
    return part;
}

static spe_memory table_entry(const spe_program *program, uint32_t number)
{
    spe_memory memory;
    copy(&memory, program->table + number * sizeof memory, sizeof memory);
    return memory;
}

static void set_table_entry(const spe_program *program, uint32_t number, spe_memory memory)
{
    copy(program->table + number * sizeof memory, &memory, sizeof memory);
}

/* Return the table's entry for a stage's image. */
static uint32_t image_index(const spe_file *file, uint32_t stage)
{
    return count(file->bytes, HEADER_BUFFERS) + stage;
}

static size_t table_bytes(const spe_file *file)
{
    uint64_t entries = count(file->bytes, HEADER_BUFFERS) + count(file->bytes, HEADER_STAGES);
    return (size_t)round_up(entries * sizeof(spe_memory), SPE_ALIGNMENT);
}

static uint32_t role_of(const spe_binding *binding)
{
    return binding->is_output ? ROLE_OUTPUT : ROLE_INPUT;
}

static const spe_binding *binding_of(const spe_file *file, const uint8_t *buffer,
                                     const spe_options *options)
{
    const uint8_t *slot = slot_of(file, buffer);
    for (size_t k = 0; slot && k < options->binding_count; k++) {
        const spe_binding *binding = &options->bindings[k];
        if (word(buffer, BUFFER_ROLE) == role_of(binding) &&
            is_named(file, slot, SLOT_NAME, binding->name))
            return binding;
    }
    return NULL;
}

size_t spe_memory_needed(const spe_file *file, const spe_options *options)
{
    if (!file->bytes)
        return 0;
    uint64_t size = table_bytes(file);
    for (uint32_t k = 0; k < count(file->bytes, HEADER_STAGES); k++)
        size += round_up(image_bytes(stage_at(file, k)), SPE_ALIGNMENT);
    for (uint32_t k = 0; k < count(file->bytes, HEADER_BUFFERS); k++) {
        if (!binding_of(file, buffer_at(file, k), options ? options : &no_options))
            size += round_up(word(buffer_at(file, k), BUFFER_SIZE), SPE_ALIGNMENT);
    }
    return size < SIZE_MAX ? (size_t)size : SIZE_MAX;
}

static spe_tensors tensors_of(const spe_program *program, const uint8_t *owner, size_t side)
{
    spe_tensors tensors = {count(owner, side), program, items(&program->file, owner, side)};
    return tensors;
}

static spe_memory slot_memory(const spe_program *program, const uint8_t *slot)
{
    if (word(slot, SLOT_BUFFER) == NO_BUFFER)
        return no_memory;
    return part_of(table_entry(program, word(slot, SLOT_BUFFER)), word(slot, SLOT_OFFSET),
                   slot_bytes(&program->file, slot));
}

static const uint8_t *slot_at(const spe_tensors *tensors, uint32_t index)
{
    return tensors->slots + (size_t)index * SLOT_BYTES;
}

/* Return `tensors->count` if none has this name. */
static uint32_t index_of(const spe_tensors *tensors, const char *name)
{
    uint32_t k = 0;
    while (k < tensors->count && !is_named(&tensors->program->file, slot_at(tensors, k), SLOT_NAME, name))
        k++;
    return k;
}

int spe_at(const spe_tensors *tensors, uint32_t index, spe_tensor *tensor)
{
    if (index >= tensors->count)
        return 0;
    const spe_file *file = &tensors->program->file;
    const uint8_t *slot = slot_at(tensors, index);
    tensor->name = text(file, slot, SLOT_NAME);
    tensor->kind = (char)word(slot, SLOT_KIND);
    tensor->element_bytes = word(slot, SLOT_ELEMENT_BYTES);
    tensor->storage = word(slot, SLOT_STORAGE);
    tensor->rank = count(slot, SLOT_SHAPE);
    for (uint32_t axis = 0; axis < SPE_MAX_RANK; axis++)
        tensor->shape[axis] = axis < tensor->rank ? word_at(file, slot, SLOT_SHAPE, axis) : 1;
    tensor->memory = slot_memory(tensors->program, slot);
    return 1;
}

int spe_find(const spe_tensors *tensors, const char *name, spe_tensor *tensor)
{
    return spe_at(tensors, index_of(tensors, name), tensor);
}

static int is_reachable(const spe_engine *engine, spe_memory memory)
{
    uint64_t last = memory.address + memory.size - 1;
    uint32_t width = FIELD(engine->config, CONFIG_ADDRESS_WIDTH);
    int crosses_4_gib = (memory.address >> 32) != (last >> 32);
    int fits_width = width < 64 && (last >> width) == 0;
    return memory.size == 0 || (fits_width && !crosses_4_gib);
}

static int overlap(spe_memory a, spe_memory b)
{
    return a.size && b.size && a.address < b.address + b.size && b.address < a.address + a.size;
}

/* Return the bytes of its memory that a binding's tensor takes, or SIZE_MAX if there is none. */
static size_t bound_bytes(const spe_program *program, const spe_binding *binding)
{
    const spe_tensors *side = binding->is_output ? &program->outputs : &program->inputs;
    uint32_t index = index_of(side, binding->name);
    return index < side->count ? slot_bytes(&program->file, slot_at(side, index)) : SIZE_MAX;
}

static const char *check_binding(const spe_program *program, spe_memory own,
                                 const spe_options *options, size_t number)
{
    const spe_binding *binding = &options->bindings[number];
    const spe_tensors *side = binding->is_output ? &program->outputs : &program->inputs;
    spe_memory used = part_of(binding->memory, 0, bound_bytes(program, binding));
    if (used.size == SIZE_MAX)
        return binding->is_output ? "there is no such output" : "there is no such input";
    if (used.size > binding->memory.size)
        return "a binding is smaller than its tensor";
    if (!is_reachable(program->engine, used))
        return "a binding lies past the engine's addresses, or crosses a multiple of 4 GiB";
    if (overlap(used, own))
        return "a binding overlaps the program's own memory";
    for (const spe_binding *other = options->bindings; other < binding; other++) {
        if (role_of(other) == role_of(binding) &&
            index_of(side, other->name) == index_of(side, binding->name))
            return "a tensor is bound twice";
        if ((other->is_output || binding->is_output) &&
            overlap(used, part_of(other->memory, 0, bound_bytes(program, other))))
            return "a bound output overlaps another tensor";
    }
    return NULL;
}

static void store_word64(uint8_t *at, uint64_t value)
{
    for (unsigned k = 0; k < WORD_BYTES; k++, value >>= 8)
        at[k] = (uint8_t)value;
}

/* Add its buffer's address to each RUN word, and put the upper bits in the word before it. */
static void relocate(const spe_program *program, const uint8_t *stage, spe_memory image)
{
    const uint8_t *list = items(&program->file, stage, STAGE_CONTENT);
    uint8_t *target = (uint8_t *)image.data;
    uint32_t patterns = 0;
    copy(target, list, image.size);
    for (uint32_t at = 0; at < word(stage, STAGE_LIST_BYTES); at += WORD_BYTES) {
        uint64_t run = word64(list + at);
        if (FIELD(run, WORD_KIND) != KIND_RUN)
            continue;
        uint32_t number = word_at(&program->file, stage, STAGE_PATTERNS, patterns++);
        uint64_t base = number == NO_BUFFER ? image.address : table_entry(program, number).address;
        uint64_t head = word64(list + at - WORD_BYTES);
        int is_write = FIELD(head, WORD_KIND) == KIND_WRITE;
        head |= (base >> 32) << (is_write ? WRITE_ADDRESS_HIGH_SHIFT : READ_ADDRESS_HIGH_SHIFT);
        store_word64(target + at - WORD_BYTES, head);
        store_word64(target + at, run + ((base & UINT32_MAX) << RUN_ADDRESS_SHIFT));
    }
}

static spe_memory allocate(spe_memory memory, size_t *used, size_t size)
{
    spe_memory part = part_of(memory, *used, size);
    *used += (size_t)round_up(size, SPE_ALIGNMENT);
    return part;
}

static void lay_out(const spe_program *program, spe_memory memory, const spe_options *options)
{
    const spe_file *file = &program->file;
    uint32_t stages = count(file->bytes, HEADER_STAGES);
    size_t used = table_bytes(file);
    for (uint32_t k = 0; k < stages; k++) {
        spe_memory image = allocate(memory, &used, image_bytes(stage_at(file, k)));
        set_table_entry(program, image_index(file, k), image);
    }
    for (uint32_t k = 0; k < count(file->bytes, HEADER_BUFFERS); k++) {
        const uint8_t *buffer = buffer_at(file, k);
        const spe_binding *binding = binding_of(file, buffer, options);
        size_t size = word(buffer, BUFFER_SIZE);
        spe_memory place = binding ? part_of(binding->memory, 0, size) : allocate(memory, &used, size);
        copy(place.data, items(file, buffer, BUFFER_CONTENT), count(buffer, BUFFER_CONTENT));
        set_table_entry(program, k, place);
    }
    for (uint32_t k = 0; k < stages; k++)
        relocate(program, stage_at(file, k), table_entry(program, image_index(file, k)));
}

/* `operation` is the port's flush or invalidate. */
static spe_status sync_cache(const spe_engine *engine, int (*operation)(void *, spe_memory),
                             spe_memory part, spe_error *error)
{
    if (operation && part.data && part.size && operation(engine->port.context, part))
        return fail(error, SPE_PORT_FAILED, "the port could not sync the cache", "");
    return SPE_OK;
}

spe_status spe_load(spe_program *program, spe_engine *engine, const spe_file *file,
                    spe_memory memory, const spe_options *options, spe_error *error)
{
    if (!options)
        options = &no_options;
    if (!file->bytes)
        return fail(error, SPE_BAD_FILE, "the file was refused by spe_parse", "");
    if (engine->running)
        return fail(error, SPE_BUSY, "a run is under way; wait for it first", "");
    TRY(spe_abort(engine, error)); /* A run that could not be stopped may still write. */
    TRY(check_engine(engine, file, error));
    for (uint32_t k = 0; !options->host && k < count(file->bytes, HEADER_STAGES); k++) {
        if (!is_run(stage_at(file, k)))
            return fail(error, SPE_BAD_ARGUMENT, "the file has parts for a host, and there is none", "");
    }
    spe_memory own = part_of(memory, 0, spe_memory_needed(file, options));
    if (own.size > memory.size || own.size == SIZE_MAX)
        return fail(error, SPE_BAD_ARGUMENT, "the memory is smaller than spe_memory_needed", "");
    if (!own.data || own.address % SPE_ALIGNMENT || !is_reachable(engine, own))
        return fail(error, SPE_BAD_ARGUMENT,
                    "the memory must be mapped, start at a multiple of SPE_ALIGNMENT, lie within "
                    "the engine's addresses, and cross no multiple of 4 GiB", "");

    /* It is built aside, so that `*program` stays as it was if the load fails. */
    spe_program loaded = {{0, NULL, NULL}, {0, NULL, NULL}, {0, 0, 0, 0}, engine, *file,
                          (uint8_t *)own.data, options->host, options->host_context, 0, 0};
    loaded.inputs = tensors_of(&loaded, file->bytes, HEADER_INPUTS);
    loaded.outputs = tensors_of(&loaded, file->bytes, HEADER_OUTPUTS);
    for (size_t k = 0; k < options->binding_count; k++) {
        const char *problem = check_binding(&loaded, own, options, k);
        if (problem)
            return fail(error, SPE_BAD_ARGUMENT, problem, options->bindings[k].name);
    }
    lay_out(&loaded, own, options);
    /* This also keeps dirty cache lines from landing later on what the engine writes. */
    TRY(sync_cache(engine, engine->port.flush, own, error));
    *program = loaded;
    program->inputs.program = program->outputs.program = program;
    return SPE_OK;
}
