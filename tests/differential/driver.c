// Runs one compiled program, in a process of its own so that it may crash, hang or be sanitised.
// It follows call.h and pool.c in one file. The program's library is its argument; it reads the
// constants and then calls from stdin, and answers each call with its status and its buffers.

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#ifdef RED_ZONES
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(start, size)
#define ASAN_UNPOISON_MEMORY_REGION(start, size)
#endif

enum { MOST_NAPS = 200 };

static int64_t number(void) {
  int64_t value;
  if (fread(&value, sizeof value, 1, stdin) != 1) _Exit(fflush(stdout));
  return value;
}

// Exactly as large as asked, so that AddressSanitizer sees the first byte beyond it.
static char *memory(int64_t size, int garbage) {
  void *start;
  if (posix_memalign(&start, 128, size)) abort();
  return memset(start, garbage, size);
}

static char *buffer(int64_t *size, int garbage) {
  char *start = memory(*size = number(), garbage);
  if (number() && fread(start, 1, *size, stdin) != (size_t)*size) abort();
  return start;
}

// Lets only the arena's buffers be touched.
static char *arena(int64_t *size, int copies, int garbage) {
  char *start = memory((*size = number()) * copies, garbage);
  ASAN_POISON_MEMORY_REGION(start, *size * copies);
  for (int64_t count = number(); count--;) {
    int64_t offset = number(), bytes = number();
    for (int copy = 0; copy < copies; copy++)
      ASAN_UNPOISON_MEMORY_REGION(start + copy * *size + offset, bytes);
  }
  return start;
}

// The caller would finish a short loop before a worker woke. So each piece waits a while for the
// other threads, by relaxed atomics, which ThreadSanitizer does not take for synchronisation.
static irc_task *real_task;
static atomic_int arrived;
static int expected;

static void together(irc_call *call, const void *captured, int64_t begin, int64_t end,
                     char *scratch) {
  atomic_fetch_add_explicit(&arrived, 1, memory_order_relaxed);
  for (int nap = 0; nap < MOST_NAPS; nap++)
    if (atomic_load_explicit(&arrived, memory_order_relaxed) < expected)
      nanosleep(&(struct timespec){0, 100000}, 0);
  real_task(call, captured, begin, end, scratch);
}

static void parallel(irc_call *call, int kernel, irc_task *task, const void *captured,
                     int64_t count, int64_t most) {
  real_task = task, arrived = 0, expected = count < call->threads ? count : call->threads;
  irc_parallel(call, kernel, together, captured, count, most);
}

int main(int count, char **words) {
  int64_t seconds = number();
  setrlimit(RLIMIT_CPU, &(struct rlimit){seconds, seconds + 1});
  void *library = dlopen(words[1], RTLD_NOW);
  if (!library) return fputs(dlerror(), stderr), 1;
  irc_function *entry = (irc_function *)dlsym(library, "irc_entry");

  int64_t size, constant_count = number(), has_kept = number();
  void *constants[constant_count + 1];
  for (int k = 0; k < constant_count; k++) constants[k] = buffer(&size, 0xA5);

  for (;;) {
    int threads = number(), garbage = number(), size_count = number();
    int64_t sizes[size_count + 1], ones[size_count + 1];
    for (int k = 0; k < size_count; k++) sizes[k] = number(), ones[k] = 1;
    irc_call call = {.parallel = parallel, .constants = constants, .threads = threads};
    call.workspace = arena(&size, 1, garbage);
    call.scratch = arena(&call.scratch_bytes, threads, garbage);

    int buffer_count = number();
    void *buffers[buffer_count + 1];
    int64_t bytes[buffer_count + 1];
    for (int k = 0; k < buffer_count; k++) buffers[k] = buffer(&bytes[k], garbage);

    call.sizes = ones, call.is_ahead = 1;
    if (has_kept) entry(&call, buffers);
    call.sizes = sizes, call.is_ahead = 0;
    int64_t status = entry(&call, buffers);
    fwrite(&status, sizeof status, 1, stdout);
    for (int k = 0; k < buffer_count; k++) fwrite(buffers[k], 1, bytes[k], stdout);
  }
}
