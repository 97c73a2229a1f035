/* The two kinds of picture. Each reads the view, and completes a figure that has its titles,
 * and in `values` the label and whether they are whole numbers. */
#pragma once

#include "preview/figure.h"
#include "preview/view.h"

status_t plot_frame(const view_t *view, const request_t *request, figure_t *figure, diag_t *diag);
status_t plot_curve(const view_t *view, const request_t *request, figure_t *figure, diag_t *diag);
