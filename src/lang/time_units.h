/* The `units` and `calendar` attributes of a CF time. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef enum {
    CALENDAR_STANDARD, /* Julian up to 1582-10-04, and Gregorian from the next day, 1582-10-15 */
    CALENDAR_GREGORIAN,
    CALENDAR_JULIAN,
    CALENDAR_360_DAY,
    CALENDAR_365_DAY,
    CALENDAR_366_DAY,
} calendar_t;

/* Days are Julian day numbers in the first three calendars, and count from year 0 in the others. */
enum { FIRST_GREGORIAN_DAY = 2299161 };
#define MICROSECONDS_A_DAY INT64_C(86400000000)

typedef struct {
    double nanoseconds;       /* in one unit */
    int64_t day, microsecond; /* of the origin, in UTC; the second may lie outside the day */
} time_units_t;

/* These return false for text that they do not understand. An empty calendar is the standard one.
 */
bool calendar_parse(const char *text, calendar_t *calendar);
bool time_units_parse(const char *text, calendar_t calendar, time_units_t *units);

/* For the last three calendars. */
int64_t calendar_year_length(calendar_t calendar);
int64_t calendar_days_before_month(calendar_t calendar, int64_t month);
