/* Telling the marks of detectors and netCDF for "no data" from data that reaches them. */
#pragma once

#include "preview/view.h"

/* Sets the view's gaps. Reads the view up to three times. */
status_t gaps_guess(view_t *view, diag_t *diag);
