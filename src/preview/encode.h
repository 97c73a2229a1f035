/* A canvas as the bytes of a PNG file. */
#pragma once

#include "base/text.h"
#include "preview/canvas.h"

/* The description goes into a text chunk. Free `bytes->chars` whatever the result. */
status_t encode_png(const canvas_t *canvas, const char *description, text_t *bytes, diag_t *diag);
