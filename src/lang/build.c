/* Evaluates a job's expressions, in the order in which their errors matter. */
#include <stdlib.h>

#include "lang/value.h"

typedef node_t *finish_t(evaluator_t *ev, value_t value);

/* The places at which a requirement is true: one or none. So it is counted as any condition is. */
static node_t *where_true(evaluator_t *ev, value_t value)
{
    node_t *condition = as_array(ev, value);
    if (shape_count(&condition->shape) != 1)
        refuse_shape(ev, "a requirement is one true or false, not %s of them; use all(...)",
                     format_shape(&condition->shape).chars);
    return flat_nonzero(ev, condition);
}

/* Without `finish`, only for the errors. With `may_wait`, an error is left for the next round,
 * because a requirement that is still open may explain it better. */
static status_t build(evaluator_t *ev, const expression_t *expression, finish_t *finish,
                      bool may_wait, typed_result_t *typed)
{
    ev->depth = 0;
    ev->provisional = ev->postponed = false;
    ev->values_unused = !finish;
    ev->graph->place =
        (source_location_t){.expression = expression, .offset = expression->root->offset};
    if (setjmp(ev->failure)) {
        typed->provisional = true;
        if (may_wait && ev->diag->status == STATUS_USAGE)
            *ev->diag = (diag_t){0};
        return ev->diag->status;
    }
    const value_t value = evaluate_expression(ev, expression);
    typed->node = finish ? finish(ev, value) : NULL;
    typed->provisional = ev->provisional;
    return STATUS_OK;
}

static status_t test_requirements(evaluator_t *ev, bool is_first_round)
{
    typed_job_t *typed = ev->typed;
    for (int64_t i = 0; i < ev->job->requirements.count; i++) {
        const job_requirement_t *requirement = &ev->job->requirements.items[i];
        const bool may_wait = !is_first_round && typed->open_requirements > 0;
        typed_result_t places = {0};
        TRY(build(ev, &requirement->condition, where_true, may_wait, &places));
        typed->open_requirements += places.provisional;
        if (!places.provisional && shape_count(&places.node->shape) == 0) {
            typed->requirement_failed = true;
            return FAIL(ev->diag, "%s\n  %s: %s", requirement->message,
                        requirement->condition.origin, requirement->condition.text);
        }
    }
    return STATUS_OK;
}

static evaluator_t begin(graph_t *graph, const job_t *job, source_t *const *inputs,
                         typed_job_t *typed, diag_t *diag)
{
    *typed = (typed_job_t){.datasets = NEW(typed_result_t, job->datasets.count)};
    evaluator_t ev = {.graph = graph, .job = job, .inputs = inputs, .typed = typed, .diag = diag};
    ev.lets = graph_allocate(graph, job->lets.count, sizeof *ev.lets);
    ev.inspected = graph_allocate(graph, job->inputs.count, sizeof *ev.inspected);
    return ev;
}

status_t lang_build(graph_t *graph, const job_t *job, source_t *const *inputs, typed_job_t *typed,
                    diag_t *diag)
{
    const bool is_first_round = graph->nodes.count == 0;
    evaluator_t ev = begin(graph, job, inputs, typed, diag);
    TRY(test_requirements(&ev, is_first_round));
    /* The first round's errors do not depend on the data. */
    const bool may_wait = !is_first_round && typed->open_requirements > 0;
    for (int64_t i = 0; i < job->datasets.count; i++)
        TRY(build(&ev, &job->datasets.items[i].expression, as_array, may_wait,
                  &typed->datasets[i]));
    /* A let that nothing uses must be right too, but nothing is computed for it. */
    const int64_t needed = typed->uncounted.count;
    for (int64_t i = 0; i < job->lets.count; i++)
        if (!ev.lets[i].is_known)
            TRY(build(&ev, &job->lets.items[i].expression, NULL, may_wait, &(typed_result_t){0}));
    typed->uncounted.count = needed;
    return STATUS_OK;
}

status_t lang_build_leniently(graph_t *graph, const job_t *job, source_t *const *inputs,
                              typed_job_t *typed, diag_t *diag)
{
    evaluator_t ev = begin(graph, job, inputs, typed, diag);
    for (int64_t i = 0; i < job->inputs.count; i++)
        ev.inspected[i] = true; /* that reads data, and only for warnings */
    for (int64_t i = 0; i < job->datasets.count; i++)
        TRY(build(&ev, &job->datasets.items[i].expression, as_array, true, &typed->datasets[i]));
    return STATUS_OK;
}

void typed_job_free(typed_job_t *typed)
{
    for (int64_t i = 0; i < typed->warnings.count; i++)
        free(typed->warnings.items[i]);
    free(typed->warnings.items);
    free(typed->uncounted.items);
    free(typed->datasets);
    *typed = (typed_job_t){0};
}
