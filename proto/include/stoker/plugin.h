#ifndef STOKER_PLUGIN_H
#define STOKER_PLUGIN_H

/* The C interface of a plug-in: a shared library that adds a source, an op, or one of each. It links nothing
 * of Stoker's. <stoker/plugin.hpp> wraps this interface for C++.
 *
 * Stoker opens a source or an op once, and then forks the workers, each of which uses its own copy on one
 * thread. So an open function must start no thread, and reading must not rely on a file's offset: use pread
 * or mmap.
 *
 * A function that can fail returns null, or else a message. What a function returns or points to must stay
 * valid until the next call with the same state. Stoker copies a message or a name at once. What an open
 * function points to must last until the close function. */

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Stoker refuses a plug-in that was built for a version of this interface which it does not know. */
#define STOKER_PLUGIN_INTERFACE 1
#define STOKER_MAX_RANK 8
/* Stands for a dimension that differs from sample to sample. */
#define STOKER_VARIES (-1)

enum StokerDType {
  STOKER_ANY_DTYPE = -1, /* It depends on the sample. */
  STOKER_UINT8,
  STOKER_INT8,
  STOKER_UINT16,
  STOKER_INT16,
  STOKER_UINT32,
  STOKER_INT32,
  STOKER_UINT64,
  STOKER_INT64,
  STOKER_FLOAT16,
  STOKER_BFLOAT16,
  STOKER_FLOAT32,
  STOKER_FLOAT64,
  STOKER_BOOL
};

enum StokerKind {
  STOKER_TENSOR, /* A batch stacks the samples. */
  STOKER_RAGGED, /* A batch is a list of tensors. */
  STOKER_BYTES,  /* A sample is uint8 of shape (length), such as a file for a decoder. */
  STOKER_TEXT    /* The same, in UTF-8. */
};

/* What is known of a field's samples before any is read. Bytes and text need only their kind. */
struct StokerType {
  int32_t kind;
  int32_t dtype;
  int32_t rank;
  int64_t shape[STOKER_MAX_RANK];
};

/* One field of one sample. Its values are dense and in row-major order. */
struct StokerTensor {
  int32_t dtype;
  int32_t rank;
  int64_t shape[STOKER_MAX_RANK];
  const void* data;
};

/* An option that the user gave. Text is passed as it is, and any other value as JSON. */
struct StokerOption {
  const char* name;
  const char* value;
};

struct StokerField {
  const char* name;
  struct StokerType type;
};

struct StokerDataset {
  uint64_t count;
  const struct StokerField* fields;
  size_t field_count;
  const char* const* classes; /* The labels' names, if they have any. */
  size_t class_count;
  /* Tells this dataset from others of the same format in a saved state. It should survive moving the files.
   */
  uint64_t fingerprint;
};

struct StokerSource {
  const char* (*open)(const struct StokerOption* options, size_t option_count, void** state,
                      struct StokerDataset* dataset);
  /* Sets a tensor for each field. A message makes the sample a bad one. */
  const char* (*read)(void* state, uint64_t id, struct StokerTensor* fields);
  /* Returns what messages call the sample, or null. The function itself may be null too. */
  const char* (*name)(void* state, uint64_t id);
  void (*close)(void* state); /* It may be null. Workers end without calling it. */
};

struct StokerOp {
  /* Changes `type` from a description of the input to one of the result. */
  const char* (*open)(const struct StokerOption* options, size_t option_count, void** state,
                      struct StokerType* type);
  /* Points `value` at the result, and must not write to the input. For a stream that can be repeated, the
   * result must depend only on the input and on `seed`. A message makes the sample a bad one. */
  const char* (*apply)(void* state, struct StokerTensor* value, uint64_t seed);
  void (*close)(void* state); /* It may be null. */
};

struct StokerPlugin {
  uint32_t
      interface_version; /* Set it to STOKER_PLUGIN_INTERFACE. It is the first member in every version. */
  /* A saved state resumes only with the same name and version. Change the version when the results change. */
  const char* name;
  const char* version;
  const struct StokerSource* source; /* Either of these may be null. */
  const struct StokerOp* op;
};

/* The library defines this function. */
__attribute__((visibility("default"))) const struct StokerPlugin* stoker_plugin(void);

#ifdef __cplusplus
}
#endif

#endif
