/* Choosing between the reader threads and the GPU, for the codecs that both decode. */
#pragma once

#include "plan/tiling.h"

/* For a pass with steps. It may enlarge the tile and deepen the ring. */
status_t decoding_choose(pass_t *pass, intermediates_t *intermediates, const limits_t *limits,
                         diag_t *diag);
