#include "tracker.h"

#include <math.h>
#include <string.h>

#include "modulus.h"
#include "vector.h"

enum {
    STEPS_WHILE_MOVING = 4, /* weight changes per block */
    MODULUS_LEARNED_BLOCKS = 32,
    MODULUS_EVERY_BLOCKS = 8, /* after that, while the jammer stands still */
    LINE_BYTES = 64,
    PREFETCH_AHEAD_BYTES = 8 * 4 * AJ_BLOCK,
    PREFETCH_LINES = 64, /* at a time: a core can await only so many */
};
static const double LEAK_HARMLESS = 3e-4, LEAK_SIGMAS = 4.5;
static const double RESTING_SIGMAS = 3;
static const double LINEAR_MISS = 0.1; /* any more jammer in the output, and the modulus misleads */
static const double LOST_LOCK = 30;       /* predicted output power over its ceiling */
static const double SENDER_ON_POWER = 0.25;
static const double FINEST_VARIANCE = 1e-6;

static double power_of(double complex z) { return creal(z * conj(z)); }

static const float *ring_at(const aj_tracker *t, size_t channel, int64_t sample)
{
    return t->ring + 2 * (channel * AJ_RING_ROW + (size_t)(sample & (AJ_RING - 1)));
}

/* Called between the steps of a block's work. */
static void prefetch_some(aj_tracker *t)
{
    uintptr_t at = t->prefetch.next, stop = t->prefetch.stop, row_bytes = t->prefetch.row_bytes;
    for (size_t lines = 0; lines < PREFETCH_LINES && at < stop; lines += t->channels, at += LINE_BYTES)
        for (size_t c = 0; c < t->channels; c++)
            __builtin_prefetch((const void *)(at + c * row_bytes), 0, 2);
    t->prefetch.next = at;
}

void aj_tracker_expect(aj_tracker *t, const void *first_row, ptrdiff_t row_bytes, size_t samples)
{
    uintptr_t after = (uintptr_t)first_row + 8 * samples, next = t->prefetch.next;
    t->prefetch = (aj_prefetch){next - after > PREFETCH_AHEAD_BYTES ? after : next, after + PREFETCH_AHEAD_BYTES,
                                (uintptr_t)row_bytes};
    prefetch_some(t);
}

static int is_zero(const float *x) { return (x[0] == 0) & (x[1] == 0); }

static int any_zero_or_clipped(const float *x, int samples, float rail)
{
    /* On the magnitudes' bit patterns, each test is a subtraction that sets the sign bit. */
    vint found = {0}, largest_sound = (vint)splat(rail > 0 ? rail : INFINITY) - 1;
    vlong zero = {0};
    /* The last vector overlaps the one before. */
    const float *last = x + 2 * samples - FLOAT_LANES;
#pragma GCC unroll 4
    for (const float *at = x; at < last + FLOAT_LANES; at += FLOAT_LANES) {
        vint sizes = (vint)load(at < last ? at : last) & INT32_MAX;
        found |= largest_sound - sizes;
        zero |= (vlong)sizes - 1;
    }
    found |= (vint)(zero >> 63);
    int any = 0;
    for (int lane = 0; lane < FLOAT_LANES; lane++)
        any |= found[lane];
    return any < 0;
}

/* The jammer cancels only where every input to the filters is sound. Zeroes the branches elsewhere, and
 * returns how many samples that cost beyond the gaps themselves. `suspects` has a bit for each channel. */
static int mute_damage(const aj_tracker *t, int64_t start, uint64_t suspects, float *branches)
{
    const aj_plan *plan = &t->plan;
    int reach = plan->taps / 2, length = AJ_BLOCK + 2 * reach, cost = 0;
    enum { SOUND, MUTED, GAP };
    unsigned char state[AJ_BLOCK] = {SOUND};
    for (size_t c = 0; c < t->channels; c++) {
        int64_t first = start + plan->offsets[c] - reach;
        const float *x = ring_at(t, c, first);
        for (int n = 0; suspects >> c & 1 && n < length; n++) {
            int gap = is_zero(x + 2 * n);
            for (size_t d = 0; gap && d < t->channels; d++)
                gap = is_zero(ring_at(t, d, first + n));
            if (!gap && !(plan->rail > 0 && fmaxf(fabsf(x[2 * n]), fabsf(x[2 * n + 1])) >= plan->rail))
                continue;
            for (int k = n > 2 * reach ? n - 2 * reach : 0; k <= n && k < AJ_BLOCK; k++)
                state[k] |= gap && c == 0 && k == n - reach ? GAP : MUTED;
        }
    }
    for (int n = 0; n < AJ_BLOCK; n++) {
        cost += state[n] == MUTED;
        for (size_t c = 0; state[n] && c < t->channels; c++)
            memset(branches + 2 * (c * AJ_BLOCK + (size_t)n), 0, 2 * sizeof *branches);
    }
    return cost;
}

static void make_branches(const aj_tracker *t, int64_t index, aj_block *block)
{
    const aj_plan *plan = &t->plan;
    float *branches = t->scratch + 2 * (size_t)(index & 1) * t->channels * AJ_BLOCK;
    int reach = plan->taps / 2;
    uint64_t suspects = 0;
    for (size_t c = 0; c < t->channels; c++) {
        const float *x = ring_at(t, c, index * AJ_BLOCK + plan->offsets[c] - reach);
        block->branches[c] = x + 4 * reach;
        if (!plan->taps)
            continue;
        suspects |= (uint64_t)any_zero_or_clipped(x, AJ_BLOCK + 2 * reach, plan->rail) << c;
        aj_combine(block->branches + c, 1, plan->filters[c], (size_t)plan->taps, plan->biases[c], AJ_BLOCK,
                   branches + 2 * c * AJ_BLOCK);
        block->branches[c] = branches + 2 * c * AJ_BLOCK;
    }
    block->muted = suspects ? mute_damage(t, index * AJ_BLOCK, suspects, branches) : 0;
}

/* The mean of stream a times the conjugate of stream b, over the block whose sums are at hand. */
static double complex correlation(const aj_tracker *t, const double complex *a, const double complex *b)
{
    double complex total = 0;
    for (size_t c = 0; c < t->channels; c++) {
        double complex row = 0;
        for (size_t d = 0; d < t->channels; d++)
            row += t->sums[c * t->channels + d] * b[d];
        total += conj(a[c]) * row;
    }
    return total * (1.0 / AJ_BLOCK);
}

static const aj_model *believed(const aj_tracker *t, int jammer)
{
    return t->followers[jammer].models + t->followers[jammer].best;
}

static int is_moving(const aj_tracker *t)
{
    int moving = 0;
    for (int j = 0; j < t->plan.tracked; j++)
        moving |= t->followers[j].best;
    return moving;
}

void aj_tracker_weights(const aj_tracker *t, double blocks_ago, double complex *weights)
{
    for (size_t c = 0; c < t->channels; c++)
        weights[c] = t->plan.weights[0][c];
    for (int j = 0; j < t->plan.tracked; j++) {
        double complex share = conj(believed(t, j)->value - blocks_ago * believed(t, j)->rate);
        for (size_t c = 0; c < t->channels; c++)
            weights[c] -= share * t->plan.weights[1 + j][c];
    }
}

static void weigh(const aj_tracker *t, const aj_block *block, const double complex *weights, double complex gain,
                  size_t first, size_t samples, float *out)
{
    aj_tap taps[AJ_MAX_CHANNELS];
    const float *rows[AJ_MAX_CHANNELS];
    for (size_t c = 0; c < t->channels; c++) {
        taps[c] = aj_make_tap(gain * conj(weights[c]), 0);
        rows[c] = block->branches[c] + 2 * first;
    }
    aj_combine(rows, t->channels, taps, 1, 0, samples, out + 2 * first);
}

static void add_leak(aj_tracker *t, aj_leak *leak, double complex seen, double variance)
{
    leak->weighted_sum += seen / variance;
    leak->information += 1 / variance;
    double excess = power_of(leak->weighted_sum);
    if (excess > LEAK_SIGMAS * LEAK_SIGMAS * leak->information &&
        excess > LEAK_HARMLESS * leak->information * leak->information && t->next_block >= t->trusted_blocks)
        t->review_block = t->next_block + 1, t->sees_leak = 1;
}

/* Moves each follower on by a block. `misses` are the jammers' shares of the output, going by correlation. */
static void learn(aj_tracker *t, const aj_block *block, const double complex *weights, const double complex *misses)
{
    const aj_plan *plan = &t->plan;
    float *sender = t->scratch + 4 * t->channels * AJ_BLOCK, *jammer = sender + 2 * AJ_BLOCK;
    int sender_on = block->output_power > SENDER_ON_POWER, have_sender = 0, fitted = 0;
    int resting = !is_moving(t) && t->modulus_blocks > MODULUS_LEARNED_BLOCKS;
    int fitting = sender_on && (t->learned_blocks % MODULUS_EVERY_BLOCKS == 0 || (t->modulus_blocks && !resting));
    for (int j = 0; j < plan->tracked; j++) {
        aj_follower_advance(t->followers + j);
        if (block->jammer_power[j] == 0) {
            aj_follower_coast(t->followers + j);
            continue;
        }
        double complex miss = misses[j];
        double variance = plan->overlap * block->output_power / (block->jammer_power[j] * AJ_BLOCK);
        int small = power_of(miss) * block->jammer_power[j] < LINEAR_MISS * block->output_power;
        if (resting && sender_on && !fitting && power_of(miss) < RESTING_SIGMAS * RESTING_SIGMAS * variance)
            continue;
        if (fitting && small) {
            if (!have_sender++)
                weigh(t, block, weights, 1, 0, AJ_BLOCK, sender);
            weigh(t, block, plan->weights[1 + j], 1, 0, AJ_BLOCK, jammer);
            aj_modulus_fit fit;
            if (aj_fit_modulus(sender, jammer, AJ_BLOCK, &fit)) {
                miss = fit.miss, variance = plan->overlap * fit.miss_variance, fitted = 1;
                add_leak(t, t->leaks + j, fit.leak, plan->overlap * fit.leak_variance);
            }
        }
        aj_follower_measure(t->followers + j, believed(t, j)->value + miss, variance + FINEST_VARIANCE);
    }
    if (have_sender)
        t->modulus_blocks = fitted ? t->modulus_blocks + 1 : t->modulus_blocks / 2;
}

/* Checks a block against the plan and, if it fits, learns from it. */
static aj_event measure(aj_tracker *t, int64_t index)
{
    const aj_plan *plan = &t->plan;
    aj_block *block = t->blocks + (index & 1);
    make_branches(t, index, block);
    prefetch_some(t);
    aj_covariance(block->branches, t->channels, AJ_BLOCK, t->sums);
    prefetch_some(t);

    double complex weights[AJ_MAX_CHANNELS], misses[AJ_MAX_JAMMERS];
    double blocks_ago = (double)(t->learned_blocks - 1 - index);
    aj_tracker_weights(t, blocks_ago, weights);
    double predicted = creal(correlation(t, weights, weights)), sender_power = predicted;
    int departed = predicted > LOST_LOCK * plan->ceilings[0];
    block->input_power = block->jammed = 0;
    for (size_t c = 0; c < t->channels; c++)
        block->input_power += creal(t->sums[c * t->channels + c]) * (1.0 / AJ_BLOCK);
    for (int s = 1; s < (int)t->channels; s++) {
        double power = creal(correlation(t, plan->weights[s], plan->weights[s]));
        departed |= power > plan->ceilings[s];
        if (s > plan->jammers)
            continue;
        block->jammer_power[s - 1] = power > plan->jammer_on_power ? power : 0;
        block->jammed |= power > plan->jammer_on_power;
        if (s <= plan->tracked && block->jammer_power[s - 1] > 0) {
            misses[s - 1] = correlation(t, weights, plan->weights[s]) * (1 / power);
            sender_power -= power_of(misses[s - 1]) * power;
        }
    }
    block->output_power = sender_power > 0 ? sender_power : 0;
    if ((departed || sender_power > plan->ceilings[0]) && index >= t->trusted_blocks)
        return AJ_SCENE_CHANGED;
    if (index < t->learned_blocks)
        return AJ_DONE;

    t->learned_blocks = index + 1;
    learn(t, block, weights, misses);
    if (plan->jammers)
        t->quiet_blocks = block->jammed ? 0 : t->quiet_blocks + (sender_power > SENDER_ON_POWER);
    return AJ_DONE;
}

static void pass_antenna(const aj_tracker *t, float *out)
{
    size_t antenna = (size_t)t->plan.antenna;
    const float *row = ring_at(t, antenna, t->next_block * AJ_BLOCK + t->plan.offsets[antenna]);
    aj_tap tap = aj_make_tap(t->plan.gain, 0);
    aj_combine(&row, 1, &tap, 1, 0, AJ_BLOCK, out);
}

static void cancel(aj_tracker *t, const aj_block *block, float *out)
{
    const aj_plan *plan = &t->plan;
    size_t steps = is_moving(t) ? STEPS_WHILE_MOVING : 1;
    for (size_t step = 0; step < steps; step++) {
        double complex weights[AJ_MAX_CHANNELS];
        aj_tracker_weights(t, (double)(t->learned_blocks - t->next_block) - 0.5 - (step + 0.5) / steps, weights);
        weigh(t, block, weights, plan->gain, step * (AJ_BLOCK / steps), AJ_BLOCK / steps, out);
    }
    t->muted_samples += block->muted;
}

aj_event aj_tracker_run(aj_tracker *t, int64_t stop_block, float *out, float *second)
{
    const aj_plan *plan = &t->plan;
    for (size_t at = 0; t->next_block < stop_block; t->next_block++, at += 2 * AJ_BLOCK) {
        for (; t->measured_blocks <= t->next_block + 1; t->measured_blocks++)
            if (measure(t, t->measured_blocks) != AJ_DONE)
                return AJ_SCENE_CHANGED;
        if (t->next_block >= t->review_block)
            return AJ_REVIEW_DUE;
        if (t->quiet_blocks > plan->hold_blocks)
            return AJ_JAMMER_GONE;

        const aj_block *block = t->blocks + (t->next_block & 1);
        if (block->jammed != t->span.jammed && t->span.samples)
            return AJ_SPAN_ENDED;
        t->span.jammed = block->jammed;
        t->span.samples += AJ_BLOCK;
        t->span.energy_in += block->input_power * plan->input_power_scale * AJ_BLOCK;
        t->span.energy_out += block->output_power * power_of(plan->gain) * AJ_BLOCK;

        prefetch_some(t);
        if (plan->antenna >= 0)
            pass_antenna(t, out + at);
        else
            cancel(t, block, out + at);
        if (second)
            weigh(t, block, plan->weights[1], plan->second_gain, 0, AJ_BLOCK, second + at);
    }
    return AJ_DONE;
}
