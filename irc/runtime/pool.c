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

// All that a thread needs is on one cache line, since moving a line between cores can take 200 ns.
typedef struct {
  OWN_LINE atomic_int unclaimed, unfinished;
  const void *_Atomic captured;
  // The rest is only read by a thread that holds a piece, which keeps the loop from ending.
  irc_call *call;
  irc_task *task;
  int64_t first, size;
  int pieces, shares;
} share;

static struct pool {
  OWN_LINE atomic_flag busy;
  int threads;  // the caller's, and the workers that have been started
  atomic_int sleepers;
  pthread_mutex_t lock;
  pthread_cond_t wake;
  share shares[MAX_THREADS];
} pool;

static void reset(void) {
  pool = (struct pool){ATOMIC_FLAG_INIT, 1, 0, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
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

// Does what is left of a share. Returns how many shares its loop has, if they are worth a look.
static int drain(share *s, int thread) {
  int shares = 0;
  for (int left = s->unclaimed; left > 0; left = s->unclaimed) {
    for (int line = 0; line < 3; line++) __builtin_prefetch((const char *)s->captured + 64 * line);
    if (!atomic_compare_exchange_weak(&s->unclaimed, &left, left - 1)) continue;
    int64_t begin = s->first + s->size * (s->pieces - left) / s->pieces;
    int64_t end = s->first + s->size * (s->pieces - left + 1) / s->pieces;
    shares = s->pieces > 1 ? s->shares : 0;
    s->task(s->call, s->captured, begin, end, s->call->scratch + thread * s->call->scratch_bytes);
    s->unfinished--;
  }
  return shares;
}

static void wait_for_work(atomic_int *unclaimed) {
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
  int thread = (intptr_t)number;
  for (share *own = &pool.shares[thread];;) {
    wait_for_work(&own->unclaimed);
    int shares = drain(own, thread);
    for (int other = 1; other < shares && own->unclaimed <= 0; other++)
      drain(&pool.shares[(thread + other) % shares], thread);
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
  for (int number = 0; number < shares; number++) {
    share *s = &pool.shares[number];
    int64_t first = count * number / shares, size = count * (number + 1) / shares - first;
    s->call = call, s->task = task, s->first = first, s->size = size;
    s->pieces = (size + most - 1) / most, s->shares = shares;
    atomic_store_explicit(&s->captured, captured, memory_order_relaxed);
    atomic_store_explicit(&s->unfinished, s->pieces, memory_order_relaxed);
    atomic_store_explicit(&s->unclaimed, s->pieces, memory_order_release);
  }
  // A worker that falls asleep just now misses this loop, and is woken for the next.
  if (pool.sleepers) {
    pthread_mutex_lock(&pool.lock);
    pthread_cond_broadcast(&pool.wake);
    pthread_mutex_unlock(&pool.lock);
  }
  for (int number = 0; number < shares; number++) drain(&pool.shares[number], 0);
  for (int number = 0, spin = 1; number < shares; number++)
    while (pool.shares[number].unfinished) spin++ % 4096 ? relax() : (void)sched_yield();
  atomic_flag_clear_explicit(&pool.busy, memory_order_release);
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
