#include "base/watched_calls.h"

static _Atomic int64_t begun, ended;

int watched_call_begin(void)
{
    begun++;
    return 0;
}

void watched_call_end(const int *unused)
{
    (void)unused;
    ended++;
}

int64_t watched_calls_pulse(void)
{
    const int64_t finished = ended, started = begun;
    return started == finished ? 0 : started + finished;
}
