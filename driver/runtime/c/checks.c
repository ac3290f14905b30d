/* Checks: all that spe_parse asks of a file. Each returns what is wrong, or NULL.
 * A `side` is the member of a header or a stage that holds its inputs, or its outputs. */

#define TOO_LARGE ((uint64_t)MAX_TENSOR_BYTES + 1)

static uint64_t capped_product(uint64_t a, uint64_t b)
{
    return a * b < TOO_LARGE ? a * b : TOO_LARGE;
}

/* Return a tensor's bytes, or TOO_LARGE. Its type and its layout have been checked. */
static uint32_t slot_bytes(const spe_file *file, const uint8_t *slot)
{
    uint64_t size = word(slot, SLOT_KIND) ? word(slot, SLOT_ELEMENT_BYTES) : 0;
    if (size && word(slot, SLOT_STORAGE) == SPE_STORAGE_ALIGNED) {
        uint64_t batch = word_at(file, slot, SLOT_SHAPE, 0);
        uint64_t channels = word_at(file, slot, SLOT_SHAPE, 1);
        uint64_t height = word_at(file, slot, SLOT_SHAPE, 2);
        uint64_t width = word_at(file, slot, SLOT_SHAPE, 3);
        size = capped_product(size, round_up(channels * width, ROW_ALIGNMENT));
        size = capped_product(size, batch);
        return (uint32_t)capped_product(size, height);
    }
    for (uint32_t axis = 0; axis < count(slot, SLOT_SHAPE); axis++)
        size = capped_product(size, word_at(file, slot, SLOT_SHAPE, axis));
    return (uint32_t)size;
}

static int is_type(uint32_t kind, uint32_t size)
{
    int is_wide = size == 2 || size == 4 || size == 8;
    if (kind == 'i' || kind == 'u')
        return size == 1 || is_wide;
    if (kind == 'f')
        return is_wide;
    return kind == 'b' && size == 1;
}

static const char *check_slot(const spe_file *file, const uint8_t *slot, int is_written)
{
    uint32_t rank = count(slot, SLOT_SHAPE), storage = word(slot, SLOT_STORAGE);
    uint32_t buffer = word(slot, SLOT_BUFFER), offset = word(slot, SLOT_OFFSET);
    if (!word(slot, SLOT_KIND)) {
        if (rank)
            return "the file is malformed: a value without a type has a shape";
    } else if (!is_type(word(slot, SLOT_KIND), word(slot, SLOT_ELEMENT_BYTES))) {
        return "the file is malformed: a tensor has an unknown type";
    } else if (rank > SPE_MAX_RANK || storage > SPE_STORAGE_ALIGNED ||
               (storage != SPE_STORAGE_DENSE && rank != 4)) {
        return "the file is malformed: a tensor has an unknown layout";
    }
    for (uint32_t axis = 0; axis < rank; axis++) {
        if (word_at(file, slot, SLOT_SHAPE, axis) >= TOO_LARGE)
            return "the file is malformed: a tensor is too long";
    }
    uint32_t size = slot_bytes(file, slot);
    if (!size) {
        if (buffer != NO_BUFFER || offset)
            return "the file is malformed: an empty tensor has a buffer";
        return NULL;
    }
    if (size == TOO_LARGE || offset % SPE_ALIGNMENT ||
        !range_is_safe(file, buffer, offset, (int64_t)offset + size, is_written))
        return "the file is malformed: a tensor does not lie in a buffer that it may use";
    return NULL;
}

static const char *check_slots(const spe_file *file, const uint8_t *owner, size_t side,
                               int are_written)
{
    const char *problem = NULL;
    for (uint32_t k = 0; !problem && k < count(owner, side); k++)
        problem = check_slot(file, ITEM(file, owner, side, SLOT, k), are_written);
    return problem;
}

/* Return the slot of an input's or an output's buffer; otherwise, or if it is missing, NULL. */
static const uint8_t *slot_of(const spe_file *file, const uint8_t *buffer)
{
    uint32_t role = word(buffer, BUFFER_ROLE), index = word(buffer, BUFFER_SLOT);
    size_t side = role == ROLE_INPUT ? HEADER_INPUTS : HEADER_OUTPUTS;
    if ((role != ROLE_INPUT && role != ROLE_OUTPUT) || index >= count(file->bytes, side))
        return NULL;
    return ITEM(file, file->bytes, side, SLOT, index);
}

/* Each that has bytes must fill a buffer of its own. */
static const char *check_inputs_or_outputs(const spe_file *file, size_t side)
{
    const char *problem = check_slots(file, file->bytes, side, 0);
    for (uint32_t k = 0; !problem && k < count(file->bytes, side); k++) {
        const uint8_t *slot = ITEM(file, file->bytes, side, SLOT, k);
        if (word(slot, SLOT_BUFFER) == NO_BUFFER)
            continue;
        const uint8_t *buffer = buffer_at(file, word(slot, SLOT_BUFFER));
        if (slot_of(file, buffer) != slot || word(buffer, BUFFER_SIZE) != slot_bytes(file, slot))
            problem = "the file is malformed: a tensor shares its buffer";
    }
    return problem;
}

static const char *check_buffer(const spe_file *file, uint32_t number)
{
    const uint8_t *buffer = buffer_at(file, number), *slot = slot_of(file, buffer);
    uint32_t role = word(buffer, BUFFER_ROLE), size = word(buffer, BUFFER_SIZE);
    if (!size || role > ROLE_CONSTANT)
        return "the file is malformed: a buffer has no size or no role";
    if (count(buffer, BUFFER_CONTENT) != (role == ROLE_CONSTANT ? size : 0))
        return "the file is malformed: a constant does not fill its buffer";
    if ((role == ROLE_INPUT || role == ROLE_OUTPUT) && (!slot || word(slot, SLOT_BUFFER) != number))
        return "the file is malformed: a buffer is for a tensor that is not in it";
    return NULL;
}

static int ranges_are_safe(const spe_file *file, const uint8_t *stage, size_t array)
{
    int are_written = array != STAGE_NEEDS;
    for (uint32_t k = 0; k < count(stage, array); k++) {
        const uint8_t *range = ITEM(file, stage, array, RANGE, k);
        if (!range_is_safe(file, word(range, RANGE_BUFFER), word(range, RANGE_START),
                           word(range, RANGE_END), are_written))
            return 0;
    }
    return 1;
}

static const char *check_host_part(const spe_file *file, const uint8_t *stage)
{
    if (count(stage, STAGE_PATTERNS) || count(stage, STAGE_STEPS) || count(stage, STAGE_WRITES) ||
        count(stage, STAGE_NEEDS) || count(stage, STAGE_FILLS))
        return "the file is malformed: a host's part has descriptors";
    const char *problem = check_slots(file, stage, STAGE_INPUTS, 0);
    return problem ? problem : check_slots(file, stage, STAGE_OUTPUTS, 1);
}

static const char *check_run(const spe_file *file, const uint8_t *stage)
{
    uint32_t size = word(stage, STAGE_LIST_BYTES);
    if (size % LIST_GRANULE || size > MAX_LIST_BYTES || size > count(stage, STAGE_CONTENT))
        return "the file is malformed: a descriptor list has an impossible length";
    if (count(stage, STAGE_INPUTS) || count(stage, STAGE_OUTPUTS) || !count(stage, STAGE_WRITES))
        return "the file is malformed: a run has a host's tensors, or writes nothing";
    if (!ranges_are_safe(file, stage, STAGE_WRITES) || !ranges_are_safe(file, stage, STAGE_NEEDS) ||
        !ranges_are_safe(file, stage, STAGE_FILLS))
        return "the file is malformed: a range does not lie in a buffer that it may use";
    if (!list_is_safe(file, stage))
        return "the file is malformed: a descriptor is invalid, or leaves the buffers that it may use";
    return NULL;
}

static uint32_t image_bytes(const uint8_t *stage)
{
    return is_run(stage) ? count(stage, STAGE_CONTENT) : 0;
}

static const char *check_records(const spe_file *file)
{
    const uint8_t *header = file->bytes;
    const char *problem = check_inputs_or_outputs(file, HEADER_INPUTS);
    uint64_t memory = 0;
    if (!problem)
        problem = check_inputs_or_outputs(file, HEADER_OUTPUTS);
    for (uint32_t k = 0; !problem && k < count(header, HEADER_BUFFERS); k++) {
        problem = check_buffer(file, k);
        memory += round_up(word(buffer_at(file, k), BUFFER_SIZE), SPE_ALIGNMENT);
    }
    for (uint32_t k = 0; !problem && k < count(header, HEADER_STAGES); k++) {
        const uint8_t *stage = stage_at(file, k);
        problem = is_run(stage) ? check_run(file, stage) : check_host_part(file, stage);
        memory += round_up(image_bytes(stage), SPE_ALIGNMENT);
    }
    if (memory > MAX_MEMORY_BYTES)
        return "the file asks for 2 GiB of memory or more";
    return count(header, HEADER_CORES) > MAX_CORES ? "the file names too many cores" : problem;
}

static const char *check_frame(const uint8_t *header, size_t size)
{
    for (size_t at = 0; at < size && at < sizeof magic; at++) {
        if (header[at] != magic[at])
            return "the file is not a streampe executable";
    }
    if (size < HEADER_BYTES)
        return "the file is cut short";
    if (word(header, HEADER_VERSION) != SPE_FORMAT_VERSION)
        return "the file has another format version; export the runtime of the streampe that saved it";
    if (size < word(header, HEADER_SIZE))
        return "the file is cut short";
    if (size > word(header, HEADER_SIZE) || size > SPE_MAX_FILE_BYTES)
        return "the file is damaged: it goes on past the size that its header gives, or the limit";
    if (checksum(header + CHECKED_FROM, size - CHECKED_FROM) != word(header, HEADER_CHECKSUM))
        return "the file is damaged: its checksum is wrong";
    if (word(header, HEADER_ABI_VERSION) != SPE_ABI_VERSION)
        return "the file is for another ABI version";
    return NULL;
}

spe_status spe_parse(spe_file *file, const void *bytes, size_t size, spe_error *error)
{
    const spe_file found = {(const uint8_t *)bytes, (uint32_t)size}, none = {NULL, 0};
    const char *problem = check_frame(found.bytes, size);
    uint64_t end = 0;
    if (!problem && (!arrays_in_place(&found, ITEM_HEADER, 0, 1, &end) || end != size))
        problem = "the file is malformed: an array is out of place";
    if (!problem)
        problem = check_records(&found);
    *file = problem ? none : found;
    return problem ? fail(error, SPE_BAD_FILE, problem, "") : SPE_OK;
}
