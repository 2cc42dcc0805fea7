/* What the Kineto importer and the PyTorch dialect agree on. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Each type of event has this stat, with one of the values below. */
#define PYTORCH_ACTIVITY_STAT "kineto_activity"
#define PYTORCH_OP "cpu_op"
#define PYTORCH_ANNOTATION "user_annotation"
#define PYTORCH_PYTHON "python_function"
#define PYTORCH_RUNTIME "cuda_runtime"
#define PYTORCH_BLOCKED "blocked_cuda_runtime"
#define PYTORCH_MEMORY "memory"
#define PYTORCH_UNFINISHED "unfinished"
#define PYTORCH_KERNEL "kernel"
#define PYTORCH_COPY "gpu_memcpy"
#define PYTORCH_MEMSET "gpu_memset"
#define PYTORCH_OTHER "other"

/* Without a GPU, each op that autograd follows has this stat. */
#define PYTORCH_GRADIENT_STAT "has_gradient"

/* Follows an op's name in a kernel's tf_op stat. */
#define PYTORCH_OP_MARK ":PyTorch"
/* The type of op that a wait for a DataLoader has. */
#define PYTORCH_LOADER_TYPE "DataLoader"

/* The N of ProfilerStep#N. False for any other name. */
bool pytorch_step_number(const char *name, int64_t *number);
