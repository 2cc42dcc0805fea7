#include "merge/summary/device/device_model.h"

#include <math.h>

#define KILO 1e3
#define GIGA 1e9
#define TERA 1e12

typedef enum { VENDOR_UNKNOWN, VENDOR_NVIDIA, VENDOR_AMD } Vendor;

typedef struct {
    Vendor vendor;
    int major, minor; /* the compute capability */
    const char *family;
    /* For one multiprocessor and clock cycle: dense 16-bit flops, and bytes of shared memory. */
    int flops, shared_bytes;
    /* ROCm works out HBM3's bandwidth as if it were HBM2's, which gives half. A figure in GB/s
     * below this one, which no such GPU is slower than, is doubled. */
    int least_bandwidth;
} Architecture;

static const Architecture architectures[] = {
    {VENDOR_NVIDIA, 3, 5, "Kepler", 384, 256},
    {VENDOR_NVIDIA, 3, 7, "Kepler", 384, 256},
    {VENDOR_NVIDIA, 5, 0, "Maxwell", 256, 256},
    {VENDOR_NVIDIA, 5, 2, "Maxwell", 256, 256},
    {VENDOR_NVIDIA, 6, 0, "Pascal", 256, 256},
    {VENDOR_NVIDIA, 6, 1, "Pascal", 256, 256},
    {VENDOR_NVIDIA, 7, 0, "Volta", 1024, 256},
    {VENDOR_NVIDIA, 7, 5, "Turing", 1024, 256},
    {VENDOR_NVIDIA, 8, 0, "Ampere", 2048, 256},
    {VENDOR_NVIDIA, 8, 6, "Ampere", 1024, 256},
    {VENDOR_NVIDIA, 8, 9, "Ada Lovelace", 1024, 256},
    {VENDOR_NVIDIA, 9, 0, "Hopper", 4096, 256},
    {VENDOR_NVIDIA, 10, 0, "Blackwell", 8192, 256},
    {VENDOR_NVIDIA, 10, 3, "Blackwell", 8192, 256},
    {VENDOR_AMD, 9, 4, NULL, 2048, 128, 4000},
    {VENDOR_AMD, 9, 5, NULL, 4096, 256, 6000},
};

/* 0 unless the plane has a positive number of that name. */
static double number(const Plane *plane, const char *name)
{
    double value = stat_number(stat_find(plane_stats(plane), name));
    return isfinite(value) && value > 0 ? value : 0;
}

static char *text(Arena *arena, const Plane *plane, const char *name)
{
    return text_from_wire(arena, stat_find(plane_stats(plane), name).text);
}

/* For an architecture that the table lacks, only the vendor and the capability. */
static Architecture identify(Arena *arena, const Plane *plane)
{
    enum { LAST_MAJOR_WITHOUT_VENDOR = 8 };
    const char *vendor = text(arena, plane, "device_vendor");
    Architecture found = {.major = MIN(number(plane, "compute_cap_major"), INT_MAX),
                          .minor = MIN(number(plane, "compute_cap_minor"), INT_MAX)};
    /* Recorders named no vendor while only CUDA's gave a capability. */
    if (g_str_equal(vendor, "Nvidia") ||
        (!*vendor && found.major && found.major <= LAST_MAJOR_WITHOUT_VENDOR))
        found.vendor = VENDOR_NVIDIA;
    else if (g_str_equal(vendor, "AMD"))
        found.vendor = VENDOR_AMD;
    for (size_t i = 0; i < G_N_ELEMENTS(architectures); i++) {
        const Architecture *known = &architectures[i];
        if (known->vendor == found.vendor && known->major == found.major &&
            known->minor == found.minor)
            return *known;
    }
    return found;
}

/* Bandwidths are in GB/s. 0 is unknown. */
typedef struct {
    double teraflops, hbm, chip_read, chip_write;
} Peaks;

static Peaks recorded_peaks(const Plane *plane)
{
    return (Peaks){number(plane, "peak_teraflops_per_second"),
                   number(plane, "peak_hbm_bw_gigabytes_per_second"),
                   number(plane, "peak_sram_rd_bw_gigabytes_per_second"),
                   number(plane, "peak_sram_wr_bw_gigabytes_per_second")};
}

static Xprof__PerfEnv *perf_env(Arena *arena, Peaks peaks)
{
    Xprof__PerfEnv *out = MESSAGE_NEW(arena, xprof__perf_env);
    out->peak_tera_flops_per_second = peaks.teraflops;
    out->peak_hbm_bw_giga_bytes_per_second = peaks.hbm;
    out->ridge_point = peaks.hbm ? peaks.teraflops * TERA / GIGA / peaks.hbm : 0;
    MESSAGE_APPEND(arena, out, peak_bws_giga_bytes_per_second, peaks.hbm);
    MESSAGE_APPEND(arena, out, peak_bws_giga_bytes_per_second, peaks.chip_read);
    MESSAGE_APPEND(arena, out, peak_bws_giga_bytes_per_second, peaks.chip_write);
    return out;
}

static char *gpu_name(Arena *arena, Architecture gpu)
{
    if (gpu.vendor == VENDOR_AMD)
        return gpu.major ? arena_printf(arena, "AMD GPU - gfx-%dXX series", gpu.major) : "AMD GPU";
    if (gpu.vendor == VENDOR_NVIDIA)
        return gpu.family ? arena_printf(arena, "Nvidia GPU (%s)", gpu.family) : "Nvidia GPU";
    return "GPU";
}

void describe_gpu_model(Summarizer *summarizer, const Plane *plane)
{
    Architecture gpu = identify(summarizer->arena, plane);
    double cycles_per_second = number(plane, "core_count") * number(plane, "clock_rate") * KILO;
    Peaks peaks = recorded_peaks(plane);
    peaks.teraflops = peaks.teraflops ?: gpu.flops * cycles_per_second / TERA;
    peaks.chip_read = peaks.chip_read ?: gpu.shared_bytes * cycles_per_second / GIGA;
    peaks.chip_write = peaks.chip_write ?: peaks.chip_read;
    peaks.hbm = peaks.hbm ?: number(plane, "memory_bandwidth") / GIGA;
    peaks.hbm *= peaks.hbm < gpu.least_bandwidth ? 2 : 1;
    char *model = text(summarizer->arena, plane, "gpu_model");
    summarizer->profile->device_type = *model ? model : gpu_name(summarizer->arena, gpu);
    summarizer->summary->perf_env = perf_env(summarizer->arena, peaks);
}

void describe_tpu_model(Summarizer *summarizer, const Plane *plane)
{
    char *name = text(summarizer->arena, plane, "device_type_string");
    summarizer->profile->device_type = *name ? name : "TPU";
    summarizer->summary->perf_env = perf_env(summarizer->arena, recorded_peaks(plane));
}
