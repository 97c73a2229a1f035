/* A job as the user wrote it, with parameters expanded and expressions parsed. Nothing here has
 * looked at an input file. Names are unique across params, inputs, lets and kernels. */
#pragma once

#include "base/mem.h"
#include "expr/ast.h"
#include "io/output/output.h"

typedef struct {
    char *name;
    char *text; /* as typed */
    /* A decimal number, True or False is that scalar in expressions; other text is a string. */
    enum { PARAM_TEXT, PARAM_INTEGER, PARAM_REAL, PARAM_BOOL } kind;
    bool negative;    /* PARAM_INTEGER */
    uint64_t integer; /* the magnitude; PARAM_BOOL too */
    double real;
} job_param_t;

typedef struct {
    location_t location;
    bool is_list; /* `files_from`: its file holds the names of the files */
} job_location_t;

/* An array in the caller's memory. */
typedef struct {
    char *name;
    dtype_t dtype;
    shape_t shape;
    const void *data;
    uint64_t digest; /* of its type, shape and values; set where a run may be resumed */
} job_array_t;

typedef struct {
    char *name, *origin;            /* origin: "job.yaml:4: input raw" */
    LIST(job_location_t) locations; /* none if it is lent */
    job_array_t lent;               /* then this, whose name is the input's; otherwise zeros */
    bool fill_missing;              /* `missing: fill` */
    bool stack;                     /* `stack: true` */
    bool ignore_coordinates;        /* `coordinates: ignore` */
    int64_t frames;                 /* the length that axis 0 will reach, or 0 */
    char *field;                    /* or NULL */
    bool has_default;
    double default_value; /* stands in for a dataset that the files lack */
    bool default_is_none; /* or None does, without a notice */
} job_input_t;

/* A condition without which the job would give nonsense. */
typedef struct {
    char *message;
    expression_t condition;
} job_requirement_t;

typedef struct {
    char *name;
    expression_t expression;
} job_let_t;

/* A kernel of the user's, called like a function. */
typedef struct {
    char *name, *origin;
    char *cuda;     /* the path of the CUDA source, or NULL */
    char *cpu;      /* the path of the C source or shared library for the CPU, or NULL */
    char *entry;    /* the function in both; the kernel's name by default */
    bool has_dtype; /* otherwise the result has the type of the first argument */
    dtype_t dtype;
    bool has_frame; /* otherwise a frame of the result has the shape of one of the first argument */
    shape_t frame;
} job_kernel_t;

typedef struct {
    char *path; /* absolute and normalised; none equals another or lies below it */
    expression_t expression;
    storage_t storage;
    char *like; /* the name of an input, or NULL */
    output_attributes_t attributes;
    LIST(char *) dims;      /* a name for each axis, or none */
    job_param_t fill_value; /* a number; its text is NULL if there is none */
    bool pyramid;
} job_dataset_t;

typedef struct {
    LIST(job_param_t) params;
    LIST(job_input_t) inputs;
    LIST(job_let_t) lets;
    LIST(job_kernel_t) kernels;
    LIST(job_requirement_t) requirements;
    LIST(job_dataset_t) datasets; /* these and the texts are at least one */
    LIST(output_text_t) texts;
    LIST(output_group_t) groups;
    LIST(output_copy_t) copies;
    char *output; /* NULL if neither the job nor -o names one */
    /* The job file, the lists of files and the kernels' sources, which nothing may replace. */
    LIST(char *) own_files;
} job_t;

/* Accepts a half-built job, and clears the pointer. */
void job_destroy(job_t **job);

/* The job with every parameter resolved, as a job file that would run it again. Free the result. */
char *job_to_yaml(const job_t *job);

typedef LIST(location_t) locations_t;

/* The input's locations with its lists of files read. Free them whatever the result. */
status_t job_list_locations(const job_input_t *input, locations_t *locations, diag_t *diag);
void locations_free(locations_t *locations);
