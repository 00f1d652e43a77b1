// What the driver asks of the threads.
#include "device.h"

constexpr char RUBBISH = 0xa5;  // fills memory that has not been written

extern char last_fault[512];

void seed_threads(u64 seed);

// Runs a kernel to its end. After a fault, it describes it in `last_fault` and returns false.
bool run_grid(const Kernel*, const char* name, Dim grid, Dim block, u32 shared_bytes, char* params);
