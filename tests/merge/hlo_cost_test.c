#include "tests/support/testing.h"

#include "merge/hlo/cost.h"
#include "tests/support/hlo_builder.h"

/* A multiply-add is two flops. XLA weighs an add as 3 and, on f32, a sine as 662. */
enum { ADD = 3, SINE = 662, F32 = 4 };
enum { SEED = 5, TRIALS = 500 };

#define SUM "sum:\na = f32[] parameter()\nb = f32[] parameter()\nc = f32[] add(a, b)\n"
#define MAIN "main:\nx = f32[4,8] parameter()\nw = f32[8,16] parameter()\nzero = f32[] constant()\n"
#define BODY "body:\np = f32[4,8] parameter()\n"
#define CONTRACTING_1_0 " 30{1:1 2:0}"
/* Input and output are [batch, position, feature], and the kernel is [position, input, output]. */
#define LABELS " 16{7:0 11:1 8:2 6:0 3:1 4:2 9:0 12:1 10:2}"
#define WINDOW_3 " 15{1{1:3 2:1 5:1 6:1}}"
#define IMAGES                                                                                     \
    "main:\nin = f32[2,10,4] parameter()\nk = f32[3,4,6] parameter()\n"                            \
    "out = f32[2,8,6] parameter()\n"

/* Of the program's last instruction. */
static HloCost cost_of(Arena *arena, const char *program)
{
    g_autoptr(HloModule) module =
        hlo_module_read(encode_hlo(arena, program, "", ""), HLO_WHOLE, NULL);
    assert_non_null(module);
    return *hlo_cost(module, module->entry->root);
}

static void assert_cost(Arena *arena, const char *program, double flops, double read,
                        double written)
{
    HloCost cost = cost_of(arena, program);
    if (!cost.known || cost.flops != flops || cost.bytes_read != read ||
        cost.bytes_written != written)
        fail_msg("%s\nhas %g flops, reads %g and writes %g, not %g, %g and %g", program, cost.flops,
                 cost.bytes_read, cost.bytes_written, flops, read, written);
}

TEST(a_product_has_a_multiply_add_for_each_term)
{
    assert_cost(*state, MAIN "y = f32[4,16] dot(x, w)" CONTRACTING_1_0, 2 * 4 * 8 * 16,
                (32 + 128) * F32, 64 * F32);
    assert_cost(*state,
                "main:\nq = bf16[5,2,3,7] parameter()\nk = bf16[5,2,3,11] parameter()\n"
                "y = bf16[5,7,11] dot(q, k) 30{1:1 1:2 2:1 2:2 3:0 4:0}",
                2 * 5 * (2 * 3) * 7 * 11, (210 + 330) * 2, 385 * 2);
}

TEST(a_library_product_costs_the_same_without_its_scratch_space)
{
#define NUMBERS "{\"dot_dimension_numbers\":{\"lhs_contracting_dimensions\":[\"1\"]}}"
#define GEMM MAIN "y = (f32[4,16],s8[4096]) custom-call(x, w) 28:'__cublas$gemm'"
    assert_cost(*state, GEMM " 43:'" NUMBERS "'", 1024, 160 * F32, 64 * F32);
    assert_cost(*state, GEMM " 43:'{\"gemm_backend_config\":" NUMBERS "}'", 1024, 160 * F32,
                64 * F32);
    assert_false(cost_of(*state, GEMM).known);
}

TEST(narrow_inputs_count_less_against_the_bf16_peak)
{
    static const struct {
        const char *left, *right;
        int bf16_flops;
    } cases[] = {{"f32", "f32", 1024}, {"s8", "s8", 512}, {"s4", "s4", 256}, {"s8", "bf16", 1024}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        const char *program = arena_printf(*state,
                                           "main:\nx = %s[4,8] parameter()\n"
                                           "w = %s[8,16] parameter()\ny = f32[4,16] dot(x, w)%s",
                                           cases[i].left, cases[i].right, CONTRACTING_1_0);
        assert_int_equal(cost_of(*state, program).flops, 1024);
        assert_int_equal(cost_of(*state, program).bf16_flops, cases[i].bf16_flops);
    }
}

TEST(a_convolution_and_its_gradients_do_equal_work)
{
    /* Each of the 2 x 8 x 6 results sums 3 positions of 4 features. */
    enum { FLOPS = 2 * (2 * 8 * 6) * (3 * 4), IN = 80 * F32, K = 72 * F32, OUT = 96 * F32 };
    assert_cost(*state, IMAGES "y = f32[2,8,6] convolution(in, k)" LABELS WINDOW_3, FLOPS, IN + K,
                OUT);
    assert_cost(*state,
                IMAGES "y = (f32[2,10,4],s8[64]) custom-call(out, k)" LABELS WINDOW_3
                       " 28:'__cudnn$convBackwardInput'",
                FLOPS, OUT + K, IN);
    assert_cost(*state,
                IMAGES "y = (f32[3,4,6],s8[64]) custom-call(in, out)" LABELS WINDOW_3
                       " 28:'__cudnn$convBackwardFilter'",
                FLOPS, IN + OUT, K);
    /* In two groups, each result sees half of the features. */
    assert_cost(*state,
                IMAGES "half = f32[3,2,6] parameter()\n"
                       "y = f32[2,8,6] convolution(in, half) 50:2" LABELS WINDOW_3,
                FLOPS * 0.5, IN + K * 0.5, OUT);
}

/* Lays out the padded and dilated input, slides the kernel over it and counts the taps on data. */
TEST(padding_and_holes_cost_nothing)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    for (int trial = 0; trial < TRIALS; trial++) {
        int input = g_rand_int_range(random, 7, 12), kernel = g_rand_int_range(random, 1, 4);
        int low = g_rand_int_range(random, 0, 4), high = g_rand_int_range(random, 0, 4);
        int stride = g_rand_int_range(random, 1, 4), spread = g_rand_int_range(random, 1, 4);
        int dilation = g_rand_int_range(random, 1, 4);
        bool is_data[64] = {0};
        for (int i = 0; i < input; i++)
            is_data[low + i * spread] = true;
        int length = low + (input - 1) * spread + 1 + high, output = 0, taps = 0;
        for (int start = 0; start + (kernel - 1) * dilation < length; start += stride, output++)
            for (int tap = 0; tap < kernel; tap++)
                taps += is_data[start + tap * dilation];
        const char *program = arena_printf(
            *state,
            "main:\nin = f32[1,%d,1] parameter()\nk = f32[%d,1,1] parameter()\n"
            "y = f32[1,%d,1] convolution(in, k)" LABELS " 15{1{1:%d 2:%d 3:%d 4:%d 5:%d 6:%d}}",
            input, kernel, output, kernel, stride, low, high, dilation, spread);
        assert_cost(*state, program, 2 * taps, (input + kernel) * F32, output * F32);
    }
}

TEST(elementwise_ops_are_weighted_and_moves_are_free)
{
    assert_cost(*state, MAIN "y = f32[4,8] add(x, x)", 32 * ADD, 64 * F32, 32 * F32);
    assert_cost(*state, MAIN "y = f32[4,8] sine(x)", 32 * SINE, 32 * F32, 32 * F32);
    assert_cost(*state, MAIN "y = f32[8,4] transpose(x)", 0, 32 * F32, 32 * F32);
    assert_cost(*state, MAIN "y = f32[32] bitcast(x)", 0, 0, 0);
    assert_cost(*state, MAIN "y = f32[1,8] slice(x)", 0, 8 * F32, 8 * F32);
    assert_cost(*state,
                MAIN "row = f32[1,8] parameter()\ni = s32[] parameter()\n"
                     "y = f32[4,8] dynamic-update-slice(x, row, i, i)",
                0, (8 + 2) * F32, 8 * F32);
}

TEST(reductions_call_their_computation_once_for_each_pair)
{
    /* Four sums of eight terms, each starting from `zero`. */
    assert_cost(*state, SUM MAIN "y = f32[4] reduce(x, zero) calls=sum", 4 * 7 * ADD,
                (32 + 4) * F32, 4 * F32);
    assert_cost(*state, SUM MAIN "y = f32[2,4] reduce-window(x, zero) calls=sum 15{1{1:2} 1{1:2}}",
                8 * 3 * ADD, (32 + 1) * F32, 8 * F32);
    assert_cost(*state, SUM MAIN "y = f32[4,8] all-reduce(x) calls=sum", 32 * ADD, 32 * F32,
                32 * F32);
}

TEST(a_fusion_moves_only_its_inputs_and_results_and_a_call_moves_all)
{
#define CHAIN BODY "s = f32[4,8] sine(p)\nr = f32[4,8] add(s, s)\n" MAIN
    assert_cost(*state, CHAIN "y = f32[4,8] fusion(x) calls=body", 32 * (SINE + ADD), 32 * F32,
                32 * F32);
    assert_cost(*state, CHAIN "y = f32[4,8] call(x) calls=body", 32 * (SINE + ADD), 3 * 32 * F32,
                2 * 32 * F32);
}

TEST(a_fusion_computes_what_each_of_its_loops_needs)
{
    /* One row of four. */
    assert_cost(*state,
                BODY "s = f32[4,8] sine(p)\nr = f32[1,8] slice(s)\n" MAIN
                     "y = f32[1,8] fusion(x) calls=body",
                8 * SINE, 8 * F32, 8 * F32);
    /* Every sine twice, in two orders. */
    assert_cost(*state,
                BODY "s = f32[4,8] sine(p)\nt = f32[4,8] reverse(s)\nr = f32[4,8] add(s, t)\n" MAIN
                     "y = f32[4,8] fusion(x) calls=body",
                32 * (2 * SINE + ADD), 32 * F32, 32 * F32);
}

TEST(what_the_model_does_not_cover_is_unknown_and_so_are_its_callers)
{
#define OPAQUE BODY "r = f32[4,8] custom-call(p, p) 28:'mine'\n" MAIN
    static const char *const programs[] = {
        MAIN "y = f32[4,8] cholesky(x)",
        MAIN "y = f32[4,16] dot(x, w) 30{1:2 2:0}",
        IMAGES "y = f32[2,8,6] convolution(in, k)" LABELS,
        OPAQUE "y = f32[4,8] fusion(x) calls=body",
        OPAQUE "y = f32[4,8] call(x) calls=body",
        OPAQUE "y = f32[4] reduce(x, zero) calls=body",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(programs); i++) {
        HloCost cost = cost_of(*state, programs[i]);
        assert_false(cost.known);
        assert_true(cost.flops == 0 && cost.bytes_read == 0 && cost.bytes_written == 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(a_product_has_a_multiply_add_for_each_term),
        ARENA_TEST(a_library_product_costs_the_same_without_its_scratch_space),
        ARENA_TEST(narrow_inputs_count_less_against_the_bf16_peak),
        ARENA_TEST(a_convolution_and_its_gradients_do_equal_work),
        ARENA_TEST(padding_and_holes_cost_nothing),
        ARENA_TEST(elementwise_ops_are_weighted_and_moves_are_free),
        ARENA_TEST(reductions_call_their_computation_once_for_each_pair),
        ARENA_TEST(a_fusion_moves_only_its_inputs_and_results_and_a_call_moves_all),
        ARENA_TEST(a_fusion_computes_what_each_of_its_loops_needs),
        ARENA_TEST(what_the_model_does_not_cover_is_unknown_and_so_are_its_callers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
