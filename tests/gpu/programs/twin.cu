// Built twice, into modules that differ only in OFFSET.
extern "C" __global__ void twin(unsigned* slots, unsigned value) {
  slots[value + OFFSET] = value + OFFSET;
}
