#include "tests/decoders/emulated.h"

#include "tests/support/cuda_on_host.h"

/* After the emulator, which stands in for CUDA's headers. */
#include "kernels/cuda/lz77/kernels.cuh"

void emulated_decode(const decode_request_t *request, unsigned variant)
{
    const size_t most_shared = variant & 64 ? 64 << 10 : 227 << 10;
    const lz77::Batch batch = lz77::make_batch(*request, most_shared);
    const bool launched = lz77::decode_batch(batch, [&](auto kernel, int64_t blocks) {
        using Kernel = decltype(kernel);
        using Shared = typename Kernel::Shared;
        const size_t bytes = min(sizeof(Shared), most_shared);
        Shared *shared = static_cast<Shared *>(memset(malloc(bytes), 0xa5, bytes));
        emulator::launch(blocks, Kernel::BLOCK, variant, [&] { Kernel::run(batch, *shared); });
        free(shared);
        return true;
    });
    if (!launched)
        abort();
}
