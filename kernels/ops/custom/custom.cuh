// What a plug-in's device function works with. Its source is appended, in `namespace plugin`, to one of the
// kernels in this folder. Without PLUGGED a kernel has an empty function, so that it compiles alone.
//
// Public: Parameters, Row and Window with `size`, `samples`, `channels` and their operators, and the three
// functions' signatures. A read out of range gives NaN, since a model file decides how many parameters there are.

template <typename Stored>
struct Checked {
    const Stored* values;
    int size;
    __device__ double operator[](int index) const { return index >= 0 && index < size ? values[index] : nan(""); }
};
using Parameters = Checked<double>;
using Row = Checked<float>;

struct Window {
    const float* ring;
    long long start;
    int mask, samples, channels;
    __device__ double operator()(int sample, int channel) const {
        const Row row = {ring + ring_row(start + sample, mask, channels), sample >= 0 && sample < samples ? channels : 0};
        return row[channel];
    }
};
