/* Patterns: parse a descriptor list, and prove that each pattern stays inside its buffer. Only what
 * the compiler can make is accepted: on other words the engine would not compute the addresses that
 * are computed here. The grammar is:
 *
 *     list       = descriptor* PAD*
 *     descriptor = STEP reads COMMAND* [reads, if the first ones were a header] writes
 *     reads      = (READ RUN LOOP*)+
 *     writes     = (WRITE RUN LOOP*)+
 *
 * The `last` bit ends reads, writes, and a STEP with its COMMAND words. The functions that take
 * words return 0 if they find anything wrong.
 */

typedef struct {
    const spe_file *file;
    const uint8_t *stage, *next, *end;
    uint64_t word;     /* The one that was taken last */
    uint32_t patterns; /* How many have been taken */
} list_parser;

static int range_is_safe(const spe_file *file, uint32_t number, int64_t start, int64_t end,
                         int is_written)
{
    if (number >= count(file->bytes, HEADER_BUFFERS))
        return 0;
    const uint8_t *buffer = buffer_at(file, number);
    uint32_t role = word(buffer, BUFFER_ROLE);
    return 0 <= start && start < end && end <= word(buffer, BUFFER_SIZE) &&
           (!is_written || role == ROLE_SCRATCH || role == ROLE_OUTPUT);
}

static int next_is(const list_parser *parser, unsigned kind)
{
    return parser->next < parser->end && FIELD(word64(parser->next), WORD_KIND) == kind;
}

static int has_ended(const list_parser *parser)
{
    return (int)FIELD(parser->word, WORD_LAST);
}

static int take(list_parser *parser, unsigned kind)
{
    if (!next_is(parser, kind))
        return 0;
    parser->word = word64(parser->next);
    parser->next += WORD_BYTES;
    uint64_t unknown_bits = FIELD(parser->word, WORD_BODY) >> body_bits[kind];
    return unknown_bits == 0;
}

static int64_t larger(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

/* Take a RUN and its LOOPs, and work out each loop's stride from its jump. A jump leads from an
 * iteration's last byte, its fill included, to the next one's first:
 *
 *     RUN  address 100, extra 3    one run of 4 bytes                  100..104
 *     LOOP extra 2, jump 7         3 iterations, stride 3 + 7 = 10     100..124
 *     LOOP extra 1, jump -73       2 iterations, stride 23 - 73 = -50   50..124
 */
static int take_pattern(list_parser *parser, int is_write, int64_t fill, int fill_rows)
{
    const uint8_t *stage = parser->stage;
    if (!take(parser, KIND_RUN) || parser->patterns == count(stage, STAGE_PATTERNS))
        return 0;
    int64_t address = (int64_t)FIELD(parser->word, RUN_ADDRESS);
    int64_t extra = (int64_t)FIELD(parser->word, RUN_EXTRA);
    if (extra + fill > (int64_t)RUN_EXTRA_MAX)
        return 0;
    /* These count from `address`. `last_run_end` leaves out the fill. */
    int64_t low = 0, high = extra + 1, last_run_end = extra + 1;
    for (unsigned level = 0; !has_ended(parser) && next_is(parser, KIND_LOOP); level++) {
        if (!take(parser, KIND_LOOP) || level == MAX_LOOPS || !FIELD(parser->word, LOOP_EXTRA))
            return 0;
        /* With `fill_rows` the fill follows the whole innermost loop, not each iteration. */
        int64_t iteration_end = fill_rows && level == 0 ? last_run_end : last_run_end + fill;
        /* The stride is the sum's low 32 bits, as two's complement. */
        int64_t stride = (uint32_t)((uint64_t)iteration_end - 1 + FIELD(parser->word, LOOP_JUMP));
        if (stride > INT32_MAX)
            stride -= INT64_C(1) << 32;
        /* Nothing overflows: six loops of 2^28 strides of 2^31 bytes stay below 2^62. */
        int64_t travel = stride * (int64_t)FIELD(parser->word, LOOP_EXTRA);
        if (travel < 0)
            low += travel;
        high = larger(high, iteration_end) + larger(travel, 0);
        last_run_end += travel;
    }
    int64_t start = address + low, end = address + larger(high, last_run_end + fill);
    uint32_t number = word_at(parser->file, stage, STAGE_PATTERNS, parser->patterns++);
    if (number != NO_BUFFER)
        return range_is_safe(parser->file, number, start, end, is_write);
    /* A table, which lies behind the list in the run's own image. */
    return !is_write && start >= word(stage, STAGE_LIST_BYTES) && end <= count(stage, STAGE_CONTENT);
}

/* Take patterns up to a `last` bit. If they are a header, set `*is_header`; where none is allowed,
 * that is NULL. */
static int take_group(list_parser *parser, unsigned kind, int *is_header)
{
    int is_write = kind == KIND_WRITE;
    uint64_t first_joined = 0;
    for (unsigned found = 0; found == 0 || !has_ended(parser); found++) {
        if (!take(parser, kind) || has_ended(parser))
            return 0;
        uint64_t head = parser->word;
        uint64_t address_high =
            is_write ? FIELD(head, WRITE_ADDRESS_HIGH) : FIELD(head, READ_ADDRESS_HIGH);
        uint64_t joined = is_write ? FIELD(head, WRITE_JOINED) : FIELD(head, READ_JOINED);
        uint64_t turn = is_write ? FIELD(head, WRITE_TURN) : FIELD(head, READ_TURN);
        uint64_t channel = is_write ? 0 : FIELD(head, READ_CHANNEL);
        int64_t fill = is_write ? (int64_t)FIELD(head, WRITE_FILL) : 0;
        int fill_rows = is_write && FIELD(head, WRITE_FILL_ROWS);
        /* Joined patterns share channel 0. Others take the channels in order, and no turns. */
        int is_in_order = joined ? !channel && found < MAX_JOINED : channel == found && !turn;
        if (found == 0)
            first_joined = joined;
        if (address_high || !is_in_order || joined != first_joined)
            return 0;
        if (!take_pattern(parser, is_write, fill, fill_rows))
            return 0;
        if (!is_write && FIELD(head, READ_HEADER)) {
            int is_alone = found == 0 && !joined && has_ended(parser);
            if (!is_header || !is_alone)
                return 0;
            *is_header = 1;
        }
    }
    return 1;
}

static int take_step(list_parser *parser)
{
    int is_header = 0;
    if (!take(parser, KIND_STEP))
        return 0;
    int has_command = !has_ended(parser);
    if (!take_group(parser, KIND_READ, &is_header))
        return 0;
    while (has_command) {
        if (!take(parser, KIND_COMMAND))
            return 0;
        has_command = !has_ended(parser);
    }
    if (is_header && !take_group(parser, KIND_READ, NULL))
        return 0;
    return take_group(parser, KIND_WRITE, NULL);
}

static int list_is_safe(const spe_file *file, const uint8_t *stage)
{
    const uint8_t *list = items(file, stage, STAGE_CONTENT);
    list_parser parser = {file, stage, list, list + word(stage, STAGE_LIST_BYTES), 0, 0};
    uint32_t steps = 0;
    for (; next_is(&parser, KIND_STEP); steps++) {
        if (!take_step(&parser))
            return 0;
    }
    while (parser.next < parser.end) {
        if (!take(&parser, KIND_PAD))
            return 0;
    }
    return steps == count(stage, STAGE_STEPS) && parser.patterns == count(stage, STAGE_PATTERNS);
}
