// What a compiled function shares with its caller and with the thread pool.

#include <stdint.h>

typedef struct irc_call irc_call;

// Does steps [begin, end) of a parallel loop, in the scratch memory of the thread that runs it.
typedef void irc_task(irc_call *call, const void *captured, int64_t begin, int64_t end,
                      char *scratch);

typedef struct {
  int64_t calls, nanoseconds;
} irc_timer;

struct irc_call {
  // Shares `count` steps among threads, in ranges of `most` at most, and waits for them all.
  void (*parallel)(irc_call *call, int kernel, irc_task *task, const void *captured,
                   int64_t count, int64_t most);
  irc_timer *timers;  // one for each kernel, when profiling
  void *const *constants;  // kept buffers among them
  const int64_t *sizes;    // the values of the named sizes
  char *workspace;
  char *scratch;  // `threads` blocks of `scratch_bytes`
  int64_t scratch_bytes;
  int64_t failed_value, failed_low, failed_high;
  int32_t failed_check;  // counted from 1; 0 while all is well
  int32_t threads;
  int32_t is_ahead;  // if set, the call only fills the kept buffers
};

// Takes a buffer for each input and then for each output. A tied output is found
// through its input, so its own entry is never read. Returns `failed_check`.
typedef int irc_function(irc_call *call, void *const *buffers);
