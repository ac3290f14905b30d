// A QEMU plugin that gives a stock machine one register window and one interrupt line, both
// served by fabric.py at the other end of a socket.
//
// It watches no instructions. It calls the device API that QEMU exports for its own modules, which
// is not stable and has no installed headers: the declarations below are QEMU 10's.
//
// A read of STATUS, at the end of a run:
//
//     fabric -> QEMU   {LINE,  0x00, 0, 1}      unasked, whenever the line changes
//     QEMU -> fabric   {READ,  0x30, 0, 0}
//     fabric -> QEMU   {READ,  0x30, 2, 1}
//
// Every message from the fabric has the line's level, and they arrive in order. QEMU's big lock is
// held wherever one is received, so the level that was set last is always the newest.

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

enum { READ, WRITE, LINE };
struct message {
  uint32_t kind, offset, value, line;
};

struct access_sizes {
  unsigned least, most;
  bool unaligned;
};
struct region_operations {
  uint64_t (*read)(void *, uint64_t offset, unsigned size);
  void (*write)(void *, uint64_t offset, uint64_t value, unsigned size);
  void *read_with_attributes, *write_with_attributes;
  int endianness;
  struct access_sizes valid;
  void *accepts;
  struct access_sizes implemented;
};
struct notifier {
  void (*notify)(struct notifier *, void *);
  void *next, *previous;
};
void *get_system_memory(void);
void memory_region_init_io(void *region, void *owner, const struct region_operations *, void *,
                           const char *name, uint64_t size);
void memory_region_add_subregion_overlap(void *parent, uint64_t base, void *region, int priority);
void *object_resolve_path_type(const char *path, const char *type, bool *ambiguous);
void *qdev_get_gpio_in(void *device, int number);
void qemu_add_machine_init_done_notifier(struct notifier *);
void qemu_set_fd_handler(int, void (*readable)(void *), void (*writable)(void *), void *);
void qemu_set_irq(void *line, int level);

static int fabric, interrupt;
static uint64_t base, size;
static void *line;

// Returns false if nothing has come. QEMU ends with the fabric's process, however that ends.
static bool receive(struct message *message, int flags) {
  const ssize_t count = recv(fabric, message, sizeof *message, flags);
  if (count == 0) _exit(1);
  if (count > 0) qemu_set_irq(line, message->line);
  return count > 0;
}

static uint32_t transact(struct message message) {
  if (send(fabric, &message, sizeof message, MSG_NOSIGNAL) < 0) _exit(1);
  while (!receive(&message, 0) || message.kind == LINE) continue;
  return message.value;
}

static uint64_t on_read(void *unused, uint64_t offset, unsigned bytes) {
  return transact((struct message){READ, offset});
}

static void on_write(void *unused, uint64_t offset, uint64_t value, unsigned bytes) {
  transact((struct message){WRITE, offset, value});
}

static void on_message(void *unused) { receive(&(struct message){0}, MSG_DONTWAIT); }

static void attach(struct notifier *notifier, void *unused) {
  // Any access but an aligned word is a bus error in the guest.
  static const struct region_operations words = {on_read, on_write, .valid = {4, 4}};
  static _Alignas(64) char region[4096];  // Far more than a MemoryRegion.
  memory_region_init_io(region, NULL, &words, NULL, "streampe", size);
  memory_region_add_subregion_overlap(get_system_memory(), base, region, 1);
  line = qdev_get_gpio_in(object_resolve_path_type("", "arm_gic", NULL), interrupt);
  qemu_set_fd_handler(fabric, on_message, NULL, NULL);
}

const int qemu_plugin_version = 4;

// The arguments are socket=N, base=N, size=N and interrupt=N, in that order.
int qemu_plugin_install(uint64_t id, const void *information, int count, char **arguments) {
  static struct notifier machine_done = {attach};
  if (count != 4 || sscanf(arguments[0], "socket=%d", &fabric) != 1 ||
      sscanf(arguments[1], "base=%" SCNu64, &base) != 1 ||
      sscanf(arguments[2], "size=%" SCNu64, &size) != 1 ||
      sscanf(arguments[3], "interrupt=%d", &interrupt) != 1)
    return -1;
  qemu_add_machine_init_done_notifier(&machine_done);
  return 0;
}
