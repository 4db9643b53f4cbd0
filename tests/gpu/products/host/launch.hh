/* Follows a kernel's source, and runs it. */
static const Operands *given_operands;
static const FbArgs *given_args;
static bool has_ended[1024];

static void
run_thread ()
{
  product (*given_operands, *given_args);
  has_ended[threadIdx.x] = true;
}

extern "C" void
launch (int blocks, const Operands *operands, const FbArgs *args)
{
  static char stacks[WARPS * 32][64 << 10];

  given_operands = operands, given_args = args, n_threads = WARPS * 32;
  for (blockIdx.x = 0; blockIdx.x < blocks; blockIdx.x++) {
    for (int i = 0; i < n_threads; i++) {
      getcontext (&threads[i]);
      threads[i].uc_stack = { stacks[i], 0, sizeof stacks[i] };
      threads[i].uc_link = &scheduler;
      makecontext (&threads[i], run_thread, 0);
      has_ended[i] = false;
    }
    for (int left = n_threads; left;)
      for (threadIdx.x = 0; threadIdx.x < n_threads; threadIdx.x++)
        if (!has_ended[threadIdx.x]) {
          swapcontext (&scheduler, &threads[threadIdx.x]);
          left -= has_ended[threadIdx.x];
        }
  }
}
