#include "api/h5mill.h"

/* Nobody else can reach the wheel's HDF5. With h5mill's filters registered for good, it never loads
 * a plugin in their place, which would hand our identifiers to the HDF5 of h5py or netCDF4. */
__attribute__((constructor)) static void claim_hdf5(void)
{
    h5mill_claim_hdf5();
}
