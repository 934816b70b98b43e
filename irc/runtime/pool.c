// The thread pool, which all compiled functions of a process share.
//
// A loop is cut into one share for each thread, and a share into pieces. A thread does its own
// share first, so that it meets the same data call after call, and then helps with the others.
// So a worker that is asleep or has lost its core holds nobody up.

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>

enum { MAX_THREADS = 256, SPIN_NANOSECONDS = 200000 };

#define OWN_LINE _Alignas(128)

static struct pool {
  OWN_LINE atomic_flag busy;
  int threads;  // the caller's, and the workers that have been started
  pthread_mutex_t lock;
  pthread_cond_t wake;

  // Only read by a thread that holds a piece, which keeps the loop from ending.
  OWN_LINE irc_call *call;
  irc_task *task;
  const void *captured;
  int64_t count, shares, pieces;

  OWN_LINE atomic_long unfinished;
  OWN_LINE atomic_int sleepers;
  struct { OWN_LINE atomic_long unclaimed; } share[MAX_THREADS];
} pool;

static void reset(void) {
  pool = (struct pool){ATOMIC_FLAG_INIT, 1, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
}

// A forked child has none of the workers, and starts its own.
__attribute__((constructor)) static void set_up(void) {
  reset();
  pthread_atfork(0, 0, reset);
}

static void relax(void) {
#if defined __x86_64__
  __builtin_ia32_pause();
#elif defined __aarch64__
  __asm__ volatile("yield");
#endif
}

static int64_t now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000000000LL + time.tv_nsec;
}

// Does what is left of a share, and returns how many shares its loop has; 0 if nothing was left.
static int64_t drain(int64_t share, int64_t thread) {
  int64_t shares = 0;
  atomic_long *unclaimed = &pool.share[share].unclaimed;
  for (long left = *unclaimed; left > 0; left = *unclaimed) {
    if (!atomic_compare_exchange_weak(unclaimed, &left, left - 1)) continue;
    irc_call *call = pool.call;
    shares = pool.shares;
    int64_t first = pool.count * share / shares, size = pool.count * (share + 1) / shares - first;
    int64_t begin = first + size * (pool.pieces - left) / pool.pieces;
    int64_t end = first + size * (pool.pieces - left + 1) / pool.pieces;
    if (begin < end)
      pool.task(call, pool.captured, begin, end, call->scratch + thread * call->scratch_bytes);
    pool.unfinished--;
  }
  return shares;
}

static void wait_for_work(atomic_long *unclaimed) {
  for (int64_t deadline = now() + SPIN_NANOSECONDS; now() < deadline;)
    for (int spin = 0; spin < 64; spin++) {
      if (*unclaimed > 0) return;
      relax();
    }
  pthread_mutex_lock(&pool.lock);
  pool.sleepers++;
  if (*unclaimed <= 0) pthread_cond_wait(&pool.wake, &pool.lock);
  pool.sleepers--;
  pthread_mutex_unlock(&pool.lock);
}

static void *work(void *number) {
  for (int64_t thread = (intptr_t)number;;) {
    wait_for_work(&pool.share[thread].unclaimed);
    int64_t shares = drain(thread, thread);
    for (int64_t other = 1; other < shares && pool.share[thread].unclaimed <= 0; other++)
      drain((thread + other) % shares, thread);
  }
  return 0;
}

static void start_workers(int threads) {
  sigset_t all, before;  // Signals are for the program's own threads.
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pthread_t id;
  while (pool.threads < threads && !pthread_create(&id, 0, work, (void *)(intptr_t)pool.threads)) {
    pthread_detach(id);
    pool.threads++;
  }
  pthread_sigmask(SIG_SETMASK, &before, 0);
}

static void share_out(irc_call *call, irc_task *task, const void *captured, int64_t count,
                      int64_t most) {
  int64_t shares = count < call->threads ? count : call->threads;
  // While another caller has the workers, the cores are in use anyway.
  if (shares < 2 || atomic_flag_test_and_set(&pool.busy)) {
    for (int64_t begin = 0; begin < count; begin += most)
      task(call, captured, begin, count - begin > most ? begin + most : count, call->scratch);
    return;
  }
  if (pool.threads < shares) start_workers(shares);
  pool.call = call, pool.task = task, pool.captured = captured;
  pool.count = count, pool.shares = shares;
  pool.pieces = ((count + shares - 1) / shares + most - 1) / most;
  pool.unfinished = pool.pieces * shares;
  for (int64_t share = shares; share--;) pool.share[share].unclaimed = pool.pieces;
  if (pool.sleepers) {
    pthread_mutex_lock(&pool.lock);
    pthread_cond_broadcast(&pool.wake);
    pthread_mutex_unlock(&pool.lock);
  }
  for (int64_t share = 0; share < shares; share++) drain(share, 0);
  for (int spin = 1; pool.unfinished; spin++) spin % 4096 ? relax() : (void)sched_yield();
  atomic_flag_clear(&pool.busy);
}

void irc_parallel(irc_call *call, int kernel, irc_task *task, const void *captured, int64_t count,
                  int64_t most) {
  int64_t start = call->timers ? now() : 0;
  share_out(call, task, captured, count, most);
  if (!call->timers) return;
  call->timers[kernel].nanoseconds += now() - start;
  call->timers[kernel].calls++;
}

// Calls a function `count` times, moving each buffer on by its stride. Returns how many succeeded.
int64_t irc_repeat(irc_function *function, irc_call *call, char **buffers, const int64_t *strides,
                   int64_t buffer_count, int64_t count) {
  for (int64_t done = 0; done < count; done++) {
    if (function(call, (void *const *)buffers)) return done;
    for (int64_t each = 0; each < buffer_count; each++) buffers[each] += strides[each];
  }
  return count;
}
