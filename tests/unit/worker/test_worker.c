#include "daemon/helpers/worker/affinity.h"
#include "daemon/helpers/worker/card.h"
#include "kernels/catalogue.h"
#include "kernels/exact.h"
#include "kernels/reference.h"
#include "tests/unit/runner.h"

#include <stdio.h>
#include <stdlib.h>

static struct card card_named(const char *name, int capability, int sm_count, int clock_khz)
{
    struct card card = {.capability = capability, .sm_count = sm_count, .clock_khz = clock_khz};
    snprintf(card.name, sizeof card.name, "%s", name);
    return card;
}

START_TEST(limits_match_the_a100s_data_sheet)
{
    struct card a100 = card_named("NVIDIA A100-SXM4-80GB", 80, 108, 1410000);
    a100.memory_clock_khz = 1593000;
    a100.memory_bus_bits = 5120;
    const double sheet[TEST_COUNT] = {
        [TEST_memory_read] = 2039, [TEST_fp32] = 19.5,       [TEST_fp64] = 9.7,
        [TEST_tensor_tf32] = 156,  [TEST_tensor_bf16] = 312, [TEST_tensor_int8] = 624};
    for (enum test_id test = 0; test < TEST_COUNT; test++) {
        if (!sheet[test])
            continue;
        struct limit limit = card_limit(&a100, test, false);
        ck_assert_double_eq_tol(limit.value, sheet[test], sheet[test] / 150);
        ck_assert(limit.reachable);
    }
}
END_TEST

START_TEST(only_a_limit_within_reach_is_judged)
{
    struct card h200 = card_named("NVIDIA H200", 90, 132, 1980000);
    struct card h20 = card_named("NVIDIA H20", 90, 78, 1980000);
    struct card h800 = card_named("NVIDIA H800 PCIe", 90, 114, 1755000);
    ck_assert(card_limit(&h200, TEST_tensor_bf16, true).reachable);
    ck_assert(!card_limit(&h200, TEST_tensor_bf16, false).reachable);
    ck_assert(!card_limit(&h20, TEST_tensor_bf16, true).reachable);
    ck_assert(card_limit(&h200, TEST_fp64, false).reachable);
    ck_assert(!card_limit(&h800, TEST_fp64, false).reachable);
}
END_TEST

START_TEST(an_unknown_architecture_has_no_limit)
{
    struct card future = card_named("NVIDIA X1", 200, 500, 3000000);
    for (enum test_id test = 0; test < TEST_COUNT; test++)
        ck_assert_double_eq(card_limit(&future, test, false).value, 0);
}
END_TEST

START_TEST(a_cpu_list_has_ranges_and_single_cpus)
{
    cpu_set_t cpus;
    ck_assert(affinity_parse("0-3,8,48-49\n", &cpus));
    ck_assert_int_eq(CPU_COUNT(&cpus), 7);
    ck_assert(CPU_ISSET(8, &cpus) && CPU_ISSET(49, &cpus) && !CPU_ISSET(4, &cpus));
    ck_assert(affinity_parse("0-99999999999", &cpus));
    ck_assert(!affinity_parse("\n", &cpus));
    ck_assert(!affinity_parse("0-3,", &cpus));
    ck_assert(!affinity_parse("0;1", &cpus));
}
END_TEST

START_TEST(a_thread_stays_put_where_the_system_does_not_know_the_gpu)
{
    cpu_set_t before, after;
    sched_getaffinity(0, sizeof before, &before);
    affinity_bind("0000FFFF:FF:1F.7");
    sched_getaffinity(0, sizeof after, &after);
    ck_assert(CPU_EQUAL(&before, &after));
}
END_TEST

START_TEST(a_chain_visits_every_cell_before_it_repeats)
{
    enum { CELLS = 1 << 16 };
    struct pattern chain = {PATTERN_CHAIN, CELLS - 1, 0};
    uint32_t cell = 0, steps = 0;
    do
        cell = pattern_cell(chain, cell).word[0];
    while (++steps <= CELLS && cell != 0);
    ck_assert_uint_eq(steps, CELLS);
}
END_TEST

START_TEST(the_address_pattern_holds_offsets_past_four_gibibytes)
{
    struct cell cell = pattern_cell((struct pattern){PATTERN_ADDRESS, 0, 0}, 0x123456789);
    const uint64_t offsets[] = {0x1234567890, 0x1234567898};
    ck_assert_mem_eq(&cell, offsets, sizeof cell);
}
END_TEST

START_TEST(the_random_pattern_sets_each_bit_half_of_the_time)
{
    enum { CELLS = 10000 };
    for (int bit = 0; bit < 128; bit++) {
        int set = 0;
        for (int i = 0; i < CELLS; i++)
            set += (int)(cell_random(7, i).word[bit / 32] >> bit % 32 & 1);
        ck_assert_double_eq_tol(set, CELLS / 2.0, CELLS / 40.0);
    }
}
END_TEST

START_TEST(a_digest_depends_on_the_seed_and_on_every_round)
{
    unsigned char operands[OPERANDS_LIMIT_BYTES];
    for (enum kernel kernel = KERNEL_FP32; kernel <= KERNEL_WGMMA; kernel++) {
        for (enum format format = FORMAT_TF32; format <= FORMAT_INT8; format++) {
            struct launch launch = {kernel, .shape = {1, TENSOR_ROUNDS, 1024, 0}, .format = format};
            reference_operands(&launch, operands);
            uint64_t digest = reference_digest(&launch, operands);
            launch.shape.rounds--;
            ck_assert_uint_ne(reference_digest(&launch, operands), digest);
            launch.shape.rounds++;
            launch.seed++;
            reference_operands(&launch, operands);
            ck_assert_uint_ne(reference_digest(&launch, operands), digest);
        }
    }
}
END_TEST

static double e4m3_value(unsigned char bits)
{
    double magnitude = bits & 0x7f ? ldexp(8 + (bits & 7), (bits >> 3 & 15) - 10) : 0;
    return bits & 0x80 ? -magnitude : magnitude;
}

/* Hopper's fp8 accumulators keep 14 bits. */
START_TEST(fp8_sums_stay_exact_in_the_last_round)
{
    unsigned char lines[WGMMA_ROWS + WGMMA_COLUMNS][OPERAND_BYTES];
    double largest = 0;
    for (uint32_t seed = 0; seed < 4; seed++) {
        reference_operands(&(struct launch){KERNEL_WGMMA, .format = FORMAT_FP8, .seed = seed},
                           &lines[0][0]);
        for (int i = 0; i < WGMMA_ROWS * WGMMA_COLUMNS; i++) {
            const unsigned char *a = lines[i % WGMMA_ROWS], *b = lines[WGMMA_ROWS + i / WGMMA_ROWS];
            double sum = 0, peak = 0;
            for (int k = 0; k < OPERAND_BYTES; k++) {
                sum += e4m3_value(a[k]) * e4m3_value(b[k]);
                peak = fmax(peak, fabs(sum));
            }
            largest = fmax(largest, peak + fabs(sum) * TENSOR_ROUNDS);
        }
    }
    ck_assert_double_gt(largest, 1 << 11);
    ck_assert_double_lt(largest, 1 << 13);
}
END_TEST

START_TEST(a_sweeps_floats_are_of_every_kind_and_their_sums_round)
{
    enum { WARPS = 4096, DRAWS = WARPS * SWEEP_STEPS };
    int infinite = 0, not_numbers = 0, zeros = 0, subnormal = 0, rounded = 0, exponents[256] = {0};
    for (int warp = 0; warp < WARPS; warp++) {
        struct operands operands = operands_begin(1, warp, 0, FORMAT_TF32, FORMAT_TF32);
        for (int step = 0; step < SWEEP_STEPS; step++) {
            float a = bits_float(operands_word(&operands, 0));
            float c = bits_float(operands_word(&operands, 2)), sum = a + c;
            infinite += isinf(a) != 0;
            not_numbers += isnan(a) != 0;
            zeros += a == 0;
            subnormal += fpclassify(a) == FP_SUBNORMAL;
            rounded += isfinite(sum) && sum != a && sum != c && sum != (double)a + c;
            exponents[float_bits(a) >> 23 & 255]++;
        }
    }
    ck_assert(infinite > DRAWS / 100 && zeros > DRAWS / 100 && subnormal > DRAWS / 20);
    ck_assert(not_numbers > DRAWS / 100 && not_numbers < DRAWS / 30);
    ck_assert_int_gt(rounded, DRAWS / 8);
    for (int i = 0; i < 256; i++)
        ck_assert_int_gt(exponents[i], 0);
}
END_TEST

START_TEST(every_bit_of_every_format_is_set_and_cleared_often)
{
    enum { DRAWS = 4096 };
    for (enum format format = FORMAT_TF32; format <= FORMAT_FP64; format++) {
        int set[64] = {0};
        for (int i = 0; i < DRAWS; i++) {
            struct operands operands = operands_begin(2, i, 0, format, format);
            uint64_t bits = operands_double(&operands, 0);
            for (int bit = 0; bit < 64; bit++)
                set[bit] += (int)(bits >> bit & 1);
        }
        for (int bit = 0; bit < 64; bit++)
            ck_assert_double_eq_tol(set[bit], DRAWS / 2.0, DRAWS / 3.0);
    }
}
END_TEST

static int compare_pairs(const void *a, const void *b)
{
    return memcmp(a, b, 2 * sizeof(uint32_t));
}

START_TEST(no_two_threads_repeats_or_seeds_share_their_operands)
{
    enum { THREADS = 256, COUNT = 4 * THREADS * SWEEP_STEPS };
    static uint32_t pairs[COUNT][2];
    for (int i = 0; i < COUNT; i += SWEEP_STEPS) {
        int n = i / SWEEP_STEPS;
        struct operands operands =
            operands_begin(n % 2, n / 2 % 2, n / 4, FORMAT_INT8, FORMAT_INT8);
        for (int word = 0; word < 2 * SWEEP_STEPS; word++)
            pairs[i + word / 2][word % 2] = operands_bits(&operands);
    }
    qsort(pairs, COUNT, sizeof *pairs, compare_pairs);
    int repeated = 0;
    for (int i = 1; i < COUNT; i++)
        repeated += compare_pairs(pairs[i - 1], pairs[i]) == 0;
    ck_assert_int_eq(repeated, 0);
}
END_TEST

START_TEST(all_nans_compare_alike_and_nothing_else_does)
{
    ck_assert(exact_comparable(SWEEP_FP32, 0xffc00000) == exact_comparable(SWEEP_FP32, 0x7fffffff));
    ck_assert(exact_comparable(SWEEP_FP64, 0xfff8ULL << 48) ==
              exact_comparable(SWEEP_FP64, (0x7ffULL << 52) + 1));
    ck_assert(exact_comparable(SWEEP_FP32, 0xff800000) == 0xff800000);
    ck_assert(exact_comparable(SWEEP_FP64, 0xfffULL << 52) == 0xfffULL << 52);
    ck_assert(exact_comparable(SWEEP_INTEGER, 0x7fffffff) == 0x7fffffff);
}
END_TEST

START_TEST(a_card_gets_only_the_sweeps_of_units_that_it_and_its_code_have)
{
    static const struct {
        enum sweep sweep;
        int capability, architecture;
        bool has;
    } cases[] = {
        {SWEEP_FP16, 52, 50, false},        {SWEEP_FP16, 61, 53, true},
        {SWEEP_MMA_FP16, 61, 53, false},    {SWEEP_MMA_FP16, 70, 70, true},
        {SWEEP_MMA_FP64, 75, 75, false},    {SWEEP_TMA, 120, 90, true},
        {SWEEP_TMA, 90, 80, false},         {SWEEP_WGMMA_BF16, 90, 90, true},
        {SWEEP_WGMMA_BF16, 100, 90, false},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        ck_assert_int_eq(catalogue_has(&(struct launch){KERNEL_SWEEP, .sweep = cases[i].sweep},
                                       cases[i].capability, cases[i].architecture),
                         cases[i].has);
}
END_TEST

/* The L2 cache is the whole GPU's, so the operands of its SMs add up: eight of them will do. */
START_TEST(a_sweep_meets_one_pattern_in_two_to_the_24_in_99_checks_of_100)
{
    const struct sweep_row *row = &sweeps[_i];
    double operands = (double)catalogue_repeats(_i) * SWEEP_STEPS * row->threads * row->results *
                      row->passes * (_i == SWEEP_L2 ? 8 : 1);
    ck_assert_double_lt(exp(-operands / (1 << 24)), 0.01);
}
END_TEST

START_TEST(a_card_without_bf16_times_the_best_that_it_has)
{
    ck_assert_int_eq(test_best_arithmetic(61), TEST_fp32);
    ck_assert_int_eq(test_best_arithmetic(70), TEST_tensor_fp16);
    ck_assert_int_eq(test_best_arithmetic(75), TEST_tensor_fp16);
    ck_assert_int_eq(test_best_arithmetic(80), TEST_tensor_bf16);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, limits_match_the_a100s_data_sheet);
    tcase_add_test(tests, only_a_limit_within_reach_is_judged);
    tcase_add_test(tests, an_unknown_architecture_has_no_limit);
    tcase_add_test(tests, a_cpu_list_has_ranges_and_single_cpus);
    tcase_add_test(tests, a_thread_stays_put_where_the_system_does_not_know_the_gpu);
    tcase_add_test(tests, a_chain_visits_every_cell_before_it_repeats);
    tcase_add_test(tests, the_address_pattern_holds_offsets_past_four_gibibytes);
    tcase_add_test(tests, the_random_pattern_sets_each_bit_half_of_the_time);
    tcase_add_test(tests, a_digest_depends_on_the_seed_and_on_every_round);
    tcase_add_test(tests, fp8_sums_stay_exact_in_the_last_round);
    tcase_add_test(tests, a_sweeps_floats_are_of_every_kind_and_their_sums_round);
    tcase_add_test(tests, every_bit_of_every_format_is_set_and_cleared_often);
    tcase_add_test(tests, no_two_threads_repeats_or_seeds_share_their_operands);
    tcase_add_test(tests, all_nans_compare_alike_and_nothing_else_does);
    tcase_add_test(tests, a_card_gets_only_the_sweeps_of_units_that_it_and_its_code_have);
    tcase_add_loop_test(tests, a_sweep_meets_one_pattern_in_two_to_the_24_in_99_checks_of_100, 0,
                        SWEEP_COUNT);
    tcase_add_test(tests, a_card_without_bf16_times_the_best_that_it_has);
}
