/* The link canceller's per-block work. It follows a plan until the scene departs from it:
 *
 *   channels --filters--> branches --weights--> streams: the sender, then jammers, then the rest
 *
 * The output is the sender's stream minus a tracked share of each jammer's, or one antenna untouched. */
#ifndef AJ_TRACKER_H
#define AJ_TRACKER_H

#include <stdint.h>

#include "combine.h"
#include "covariance.h"
#include "follower.h"

enum {
    AJ_BLOCK = 1024,
    AJ_RING = 32 * AJ_BLOCK,
    AJ_MAX_TAPS = 21,
    AJ_RING_ROW = AJ_RING + AJ_BLOCK + 32, /* the ring's start is repeated, so that no block wraps */
    AJ_MAX_JAMMERS = 5,
};

typedef enum {
    AJ_DONE,         /* every block asked for is out */
    AJ_SPAN_ENDED,   /* the next block is jammed and the last was not, or the reverse */
    AJ_REVIEW_DUE,
    AJ_SCENE_CHANGED,
    AJ_JAMMER_GONE,
} aj_event;

typedef struct {
    int offsets[AJ_MAX_CHANNELS]; /* each channel is read this many samples later */
    int taps;                     /* odd, centred; 0 where the branches are the channels themselves */
    aj_tap filters[AJ_MAX_CHANNELS][AJ_MAX_TAPS];
    float complex biases[AJ_MAX_CHANNELS];
    float rail; /* I or Q this large is clipped; 0 where clipped samples are not muted */

    double complex weights[AJ_MAX_CHANNELS][AJ_MAX_CHANNELS]; /* each stream has unit power while on */
    double ceilings[AJ_MAX_CHANNELS];                         /* the most power expected of each stream */
    int jammers, tracked;
    double jammer_on_power, overlap;
    int64_t hold_blocks; /* of sender with no jammer, before the jammer counts as gone */

    int antenna; /* passed through if not negative */
    double complex gain, second_gain;
    double input_power_scale; /* input power over the sum of the branches' */
} aj_plan;

typedef struct {
    const float *branches[AJ_MAX_CHANNELS];
    double input_power, output_power, jammer_power[AJ_MAX_JAMMERS];
    int jammed, muted;
} aj_block;

typedef struct {
    double complex weighted_sum; /* over `information`, the share of the sender seen in a jammer's stream */
    double information;
} aj_leak;

typedef struct {
    int jammed;
    int64_t samples;
    double energy_in, energy_out;
} aj_span;

/* Addresses in the input's first row. They may lie past its end, where a slice's next samples are. */
typedef struct {
    uintptr_t next, stop, row_bytes;
} aj_prefetch;

typedef struct {
    size_t channels;
    const float *ring; /* channels x AJ_RING_ROW; sample n is at n % AJ_RING */
    float *scratch;    /* (2 channels + 2) x AJ_BLOCK */
    aj_plan plan;
    aj_prefetch prefetch;

    int64_t next_block, review_block, quiet_blocks, muted_samples;
    int64_t measured_blocks; /* at most one block past the next; set back to next_block after a new plan */
    int64_t learned_blocks;  /* the followers have seen the blocks before this */
    int64_t trusted_blocks;  /* a review has seen the blocks before this, so they raise no alarm */
    int64_t modulus_blocks;  /* in a row that had a sender with a telling modulus */
    aj_block blocks[2];
    aj_follower followers[AJ_MAX_JAMMERS];
    aj_leak leaks[AJ_MAX_JAMMERS];
    int sees_leak; /* one that is large enough to ask for a review */
    aj_span span;
    double complex sums[AJ_MAX_CHANNELS * AJ_MAX_CHANNELS];
} aj_tracker;

/* The sender's weights with the jammers' shares taken off, `blocks_ago` before the last block learned. */
void aj_tracker_weights(const aj_tracker *tracker, double blocks_ago, double complex *weights);

/* Says which samples are about to be taken in, so that the ones after them come from memory during the work. */
void aj_tracker_expect(aj_tracker *tracker, const void *first_row, ptrdiff_t row_bytes, size_t samples);

/* Writes blocks from next_block up to stop_block, or up to an event. `second` may be NULL. */
aj_event aj_tracker_run(aj_tracker *tracker, int64_t stop_block, float *out, float *second);

#endif
