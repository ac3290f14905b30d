/* Records: read them in place, at any alignment and on a processor of either byte order.
 *
 * A record is a row of little-endian 32-bit words. A constant such as SLOT_BUFFER is the offset of
 * a member in it. A member is one word, or an array: its offset in the file, then its count.
 *
 *     word(slot, SLOT_BUFFER)                the number of the slot's buffer
 *     count(slot, SLOT_SHAPE)                its rank
 *     word_at(file, slot, SLOT_SHAPE, 2)     its extent on axis 2
 */

#include "streampe.h"

/* @constants */

#define LENGTH(array) (sizeof(array) / sizeof *(array))

/* Take a field out of a register or a descriptor word, and shift a value into a register's. */
#define FIELD(word, NAME) (((word) >> NAME##_SHIFT) & NAME##_MAX)
#define PLACED(value, NAME) ((uint32_t)(value) << NAME##_SHIFT)

/* Return from the caller, unless `call` gives SPE_OK. */
#define TRY(call)                    \
    do {                             \
        spe_status status_ = (call); \
        if (status_ != SPE_OK)       \
            return status_;          \
    } while (0)

static spe_status fail(spe_error *error, spe_status status, const char *message, const char *subject)
{
    if (error) {
        error->message = message;
        error->subject = subject;
        error->fault = SPE_FAULT_NONE;
        error->step = 0;
    }
    return status;
}

static uint32_t word(const uint8_t *record, size_t member)
{
    const uint8_t *at = record + member;
    return at[0] | (uint32_t)at[1] << 8 | (uint32_t)at[2] << 16 | (uint32_t)at[3] << 24;
}

static uint64_t word64(const uint8_t *at)
{
    return word(at, 0) | (uint64_t)word(at, 4) << 32;
}

static uint32_t count(const uint8_t *record, size_t array)
{
    return word(record, array + FILE_WORD_BYTES);
}

static const uint8_t *items(const spe_file *file, const uint8_t *record, size_t array)
{
    return file->bytes + word(record, array);
}

static const char *text(const spe_file *file, const uint8_t *record, size_t array)
{
    return (const char *)items(file, record, array);
}

static uint32_t word_at(const spe_file *file, const uint8_t *record, size_t array, uint32_t index)
{
    return word(items(file, record, array), (size_t)index * FILE_WORD_BYTES);
}

/* The record at `index` in an array of records of the type RECORD. */
#define ITEM(file, record, array, RECORD, index) \
    (items(file, record, array) + (size_t)(index) * RECORD##_BYTES)

static const uint8_t *buffer_at(const spe_file *file, uint32_t number)
{
    return ITEM(file, file->bytes, HEADER_BUFFERS, BUFFER, number);
}

static const uint8_t *stage_at(const spe_file *file, uint32_t number)
{
    return ITEM(file, file->bytes, HEADER_STAGES, STAGE, number);
}

/* A stage is either a run of the engine or a host's part. */
static int is_run(const uint8_t *stage)
{
    return word(stage, STAGE_LIST_BYTES) != 0;
}

static int is_named(const spe_file *file, const uint8_t *record, size_t array, const char *name)
{
    const char *stored = text(file, record, array);
    uint32_t at = 0;
    while (name[at] && name[at] == stored[at])
        at++;
    return !name[at] && at + 1 == count(record, array); /* The count includes the closing zero. */
}

static uint64_t round_up(uint64_t value, uint32_t power_of_two)
{
    return (value + power_of_two - 1) & ~(uint64_t)(power_of_two - 1);
}

static void copy(void *target, const void *source, size_t size)
{
    for (size_t at = 0; at < size; at++)
        ((uint8_t *)target)[at] = ((const uint8_t *)source)[at];
}

/* zlib's CRC-32, four bits at a time. */
static uint32_t checksum(const uint8_t *bytes, size_t size)
{
    const uint32_t polynomial = UINT32_C(0xedb88320);
    uint32_t table[16], crc = UINT32_MAX;
    for (uint32_t nibble = 0; nibble < 16; nibble++) {
        table[nibble] = nibble;
        for (int bit = 0; bit < 4; bit++)
            table[nibble] = (table[nibble] >> 1) ^ (table[nibble] & 1 ? polynomial : 0);
    }
    for (size_t at = 0; at < size; at++) {
        crc ^= bytes[at];
        crc = (crc >> 4) ^ table[crc & 15];
        crc = (crc >> 4) ^ table[crc & 15];
    }
    return ~crc;
}

/* Return whether an array starts at `*end`, and is followed in order by the arrays that its records
 * own. Advance `*end` past them. The recursion is as deep as the types nest, whatever the file says. */
static int arrays_in_place(const spe_file *file, int type, uint32_t offset, uint32_t length,
                           uint64_t *end)
{
    uint64_t stop = offset + (uint64_t)length * item_bytes[type];
    if (offset != *end || stop > file->size)
        return 0;
    *end = round_up(stop, FILE_WORD_BYTES);
    if (type == ITEM_TEXT)
        return length && !file->bytes[stop - 1];
    if (type < ITEM_HEADER) /* Bytes and words: the types of record start with the header. */
        return 1;
    for (uint32_t at = offset; at < stop; at += item_bytes[type]) {
        const uint8_t *record = file->bytes + at;
        for (size_t k = 0; k < LENGTH(arrays); k++) {
            if (arrays[k].owner == type &&
                !arrays_in_place(file, arrays[k].type, word(record, arrays[k].member),
                                 count(record, arrays[k].member), end))
                return 0;
        }
    }
    return 1;
}
