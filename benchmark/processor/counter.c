/* A QEMU plugin: count instructions, and print the total so far at each getppid() of the guest.
 * Debian ships no header for QEMU's plugin interface, so the little that is used is declared here.
 */

typedef unsigned long long u64;
struct block;

enum { ARM_GETPPID = 64, NO_REGISTERS = 0 };

typedef void on_translation(u64 plugin, struct block *block);
typedef void on_execution(unsigned cpu, void *data);
typedef void on_syscall(u64 plugin, unsigned cpu, long long number);
void qemu_plugin_register_vcpu_tb_trans_cb(u64 plugin, on_translation *callback);
void qemu_plugin_register_vcpu_tb_exec_cb(struct block *, on_execution *, int flags, void *data);
void qemu_plugin_register_vcpu_syscall_cb(u64 plugin, on_syscall *callback);
unsigned long qemu_plugin_tb_n_insns(const struct block *block);
int dprintf(int file, const char *format, ...);

int qemu_plugin_version = 1;

static u64 instructions;

static void executed(unsigned cpu, void *length) { instructions += (unsigned long)length; }

static void translated(u64 plugin, struct block *block) {
  void *length = (void *)qemu_plugin_tb_n_insns(block);
  qemu_plugin_register_vcpu_tb_exec_cb(block, executed, NO_REGISTERS, length);
}

static void called(u64 plugin, unsigned cpu, long long number) {
  if (number == ARM_GETPPID)
    dprintf(1, "instructions %llu\n", instructions);
}

int qemu_plugin_install(u64 plugin, const void *info, int argc, char **argv) {
  qemu_plugin_register_vcpu_tb_trans_cb(plugin, translated);
  qemu_plugin_register_vcpu_syscall_cb(plugin, called);
  return 0;
}
