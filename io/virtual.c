#include "io/mosaic.h"

status_t mosaic_open(const object_t *dataset, holdings_t *holdings, mosaic_t *mosaic, diag_t *diag)
{
    store_t *store = NULL;
    TRY(store_open(dataset, &store, diag));
    PUSH(holdings->stores, store);
    mosaic_of_store(mosaic, store);
    return STATUS_OK;
}
