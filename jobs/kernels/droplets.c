/* droplets(frames, threshold): the sum of the 3x3 neighbourhood at each local maximum that reaches
 * the threshold, and zero elsewhere. Of equal neighbours the first in row-major order wins.
 * This one file serves the GPU and the CPU. */

H5MILL_FUNCTION h5mill_out charge_at(const h5mill_in0 *frame, long long rows, long long columns,
                                     long long row, long long column)
{
    const long long centre = row * columns + column;
    double charge = 0;
    for (long long r = row - 1; r <= row + 1; r++) {
        for (long long c = column - 1; c <= column + 1; c++) {
            if (r < 0 || r >= rows || c < 0 || c >= columns)
                continue;
            const long long at = r * columns + c;
            if (frame[at] > frame[centre] || (frame[at] == frame[centre] && at < centre))
                return 0;
            charge += (double)frame[at];
        }
    }
    return (h5mill_out)charge;
}

H5MILL_KERNEL(droplets)
{
    h5mill_out *out = (h5mill_out *)batch.out.data;
    const h5mill_in0 *frames = (const h5mill_in0 *)batch.in[0].data;
    const h5mill_in1 threshold = *(const h5mill_in1 *)batch.in[1].data;
    const long long rows = batch.in[0].shape[1], columns = batch.in[0].shape[2];

    H5MILL_FOR(i, batch.out.size)
    {
        const long long pixel = i % (rows * columns);
        out[i] = 0;
        if (frames[i] >= threshold)
            out[i] = charge_at(frames + i - pixel, rows, columns, pixel / columns, pixel % columns);
    }
}
