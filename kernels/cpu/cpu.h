/* The CPU back end: every stream is a thread, and kernels fan out over a pool of workers. */
#pragma once

#include "base/pool.h"
#include "kernels/device/device.h"

extern const backend_t cpu_backend;

status_t cpu_decode(decode_request_t *request, pool_t *pool, diag_t *diag);
