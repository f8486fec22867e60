/* A plug-in of interface 1. Its source counts in steps, and its op adds its seed to a number.
 *
 * It declares the interface itself, so it stands for a library that a user built against release 0.2.0. */

#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

enum { kTensor = 0, kInt64 = 7, kMaxRank = 8 };

struct Type {
  int32_t kind, dtype, rank;
  int64_t shape[kMaxRank];
};

struct Tensor {
  int32_t dtype, rank;
  int64_t shape[kMaxRank];
  const void* data;
};

struct Option {
  const char *name, *value;
};

struct Field {
  const char* name;
  struct Type type;
};

struct Dataset {
  uint64_t count;
  const struct Field* fields;
  size_t field_count;
  const char* const* classes;
  size_t class_count;
  uint64_t fingerprint;
};

struct Source {
  const char* (*open)(const struct Option*, size_t, void**, struct Dataset*);
  const char* (*read)(void*, uint64_t, struct Tensor*);
  const char* (*name)(void*, uint64_t);
  void (*close)(void*);
};

struct Op {
  const char* (*open)(const struct Option*, size_t, void**, struct Type*);
  const char* (*apply)(void*, struct Tensor*, uint64_t);
  void (*close)(void*);
};

struct Plugin {
  uint32_t interface_version;
  const char *name, *version;
  const struct Source* source;
  const struct Op* op;
};

static uint64_t step;

static const char* open_source(const struct Option* options, size_t count, void** state,
                               struct Dataset* dataset) {
  static const struct Field field = {"number", {kTensor, kInt64, 0, {0}}};
  if (count != 1) return "it takes one option, the step";
  step = strtoull(options[0].value, NULL, 10);
  *state = NULL;
  *dataset = (struct Dataset){22, &field, 1, NULL, 0, step};
  return NULL;
}

static const char* read_sample(void* state, uint64_t id, struct Tensor* fields) {
  static uint64_t number;
  (void)state;
  number = id * step;
  fields[0] = (struct Tensor){kInt64, 0, {0}, &number};
  return NULL;
}

static const char* open_op(const struct Option* options, size_t count, void** state, struct Type* type) {
  (void)options, (void)count, (void)type;
  *state = NULL;
  return NULL;
}

static const char* add_seed(void* state, struct Tensor* value, uint64_t seed) {
  static uint64_t sum;
  (void)state;
  sum = *(const uint64_t*)value->data + seed;
  value->data = &sum;
  return NULL;
}

const struct Plugin* stoker_plugin(void) {
  static const struct Source source = {open_source, read_sample, NULL, NULL};
  static const struct Op op = {open_op, add_seed, NULL};
  static const struct Plugin plugin = {1, "steps", "1", &source, &op};
  return &plugin;
}
