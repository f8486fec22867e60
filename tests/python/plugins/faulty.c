/* A plug-in in C, whose sample 2 has the fault that its option names. Its op adds one to a number. */

#define _POSIX_C_SOURCE 200809L

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stoker/plugin.h>
#include <string.h>
#include <unistd.h>

static char fault[16];
static int64_t number;
static pid_t template_pid;

/* Runs in the child after each fork. The second fork makes the worker, which kills the template and hangs. */
static void strand_worker(void) {
  static int forks;
  if (++forks < 2) return;
  setpgid(0, 0);
  fprintf(stderr, "%d\n", (int)getpid());
  kill(template_pid, SIGKILL);
  for (;;) pause();
}

static const char* open_source(const struct StokerOption* options, size_t count, void** state,
                               struct StokerDataset* dataset) {
  static const struct StokerField field = {"number", {STOKER_TENSOR, STOKER_INT64, 0, {0}}};
  *state = NULL;
  if (count > 0) snprintf(fault, sizeof(fault), "%s", options[0].value);
  if (strcmp(fault, "open") == 0) raise(SIGSEGV);
  template_pid = getpid();
  if (strcmp(fault, "strand") == 0) pthread_atfork(NULL, NULL, strand_worker);
  *dataset = (struct StokerDataset){4, &field, 1, NULL, 0, 0};
  return NULL;
}

static const char* read_sample(void* state, uint64_t id, struct StokerTensor* fields) {
  (void)state;
  const char* own = id == 2 ? fault : "";
  if (strcmp(own, "crash") == 0) raise(SIGSEGV);
  if (strcmp(own, "message") == 0) return "the record is damaged";
  if (strcmp(own, "nothing") == 0) return NULL;
  number = (int64_t)id;
  fields[0] = (struct StokerTensor){strcmp(own, "dtype") == 0 ? STOKER_UINT8 : STOKER_INT64, 0, {0}, &number};
  return NULL;
}

static const char* name_sample(void* state, uint64_t id) {
  static const char* const names[] = {"zero", "one", "two", "three"};
  (void)state;
  return names[id];
}

static const char* open_op(const struct StokerOption* options, size_t count, void** state,
                           struct StokerType* type) {
  (void)options, (void)type;
  *state = count > 0 ? fault : NULL;
  return NULL;
}

static const char* add_one(void* state, struct StokerTensor* value, uint64_t seed) {
  static int64_t sum;
  (void)seed;
  sum = *(const int64_t*)value->data + 1;
  if (state != NULL && sum == 3) raise(SIGSEGV);
  value->data = &sum;
  return NULL;
}

const struct StokerPlugin* stoker_plugin(void) {
  static const struct StokerSource source = {open_source, read_sample, name_sample, NULL};
  static const struct StokerOp op = {open_op, add_one, NULL};
  static const struct StokerPlugin plugin = {INTERFACE, "faulty", VERSION, &source, &op};
  return &plugin;
}
