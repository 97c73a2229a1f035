/* What expressions mean: from a job's syntax to the graph, by NumPy's rules. */
#pragma once

#include "graph/graph.h"
#include "job/job.h"

typedef struct {
    node_t *node; /* NULL where a shape error has to wait for a selection's count */
    /* It follows a selection that has not been counted, and is shaped as if all were kept. */
    bool provisional;
} typed_result_t;

typedef struct {
    typed_result_t *datasets; /* one for each of the job's */
    LIST(node_t *) uncounted; /* conditions that must be computed before the meaning is final */
    LIST(char *) warnings;
    int64_t open_requirements; /* that wait for those conditions */
    bool requirement_failed;
} typed_job_t;

/* `inputs` has a source for each of the job's inputs. Call it again once the uncounted conditions
 * have their `selected`; whatever does not depend on them gets the same nodes. */
status_t lang_build(graph_t *graph, const job_t *job, source_t *const *inputs, typed_job_t *typed,
                    diag_t *diag);

/* The same for the datasets alone. One that has an error stays provisional, and has no node. */
status_t lang_build_leniently(graph_t *graph, const job_t *job, source_t *const *inputs,
                              typed_job_t *typed, diag_t *diag);

void typed_job_free(typed_job_t *typed);
