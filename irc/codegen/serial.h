// Does all steps of a parallel loop on the caller's thread.
static void irc_parallel(irc_call *call, int kernel, irc_task *task, const void *captured,
                         int64_t count, int64_t most) {
#ifdef NAME_HELPERS
  NAME_HELPERS;
#endif
  (void)kernel;
  for (int64_t begin = 0; begin < count; begin += most)
    task(call, captured, begin, min_index(begin + most, count), call->scratch);
}
