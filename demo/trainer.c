#include "demo/trainer.h"

#include <math.h>

enum { BATCH = 16, INPUTS = 64, HIDDEN = 384, WEIGHT_SEED = 1 };

#define LEARNING_RATE 0.002f

/* The weights, or their gradient. All floats, so that it can be reduced as one array. */
typedef struct {
    float first[HIDDEN][INPUTS], second[HIDDEN];
    float loss; /* in a gradient */
} Parameters;

enum { PARAMETER_FLOATS = sizeof(Parameters) / sizeof(float) };

typedef struct {
    PodprofTracer *tracer;
    GRand *random;
    int64_t input_delay_us;
    Parameters weights, gradient;
    float inputs[BATCH][INPUTS], labels[BATCH];
    float hidden[BATCH][HIDDEN], errors[BATCH];
} Trainer;

static void draw_example(Trainer *trainer, float *input)
{
    PODPROF_SCOPE(podprof_begin_stage(trainer->tracer, "Batch::Map::Random"));
    for (int i = 0; i < INPUTS; i++)
        input[i] = g_rand_double_range(trainer->random, -1, 1);
}

static float label_example(Trainer *trainer, float *input)
{
    PODPROF_SCOPE(podprof_begin_stage(trainer->tracer, "Batch::Map"));
    draw_example(trainer, input);
    if (trainer->input_delay_us)
        g_usleep(trainer->input_delay_us / BATCH);
    return sinf(2 * input[0]) + input[1] * input[2];
}

static void load_batch(Trainer *trainer)
{
    PODPROF_SCOPE(podprof_begin_input(trainer->tracer));
    PODPROF_SCOPE(podprof_begin_stage(trainer->tracer, "Batch"));
    for (int example = 0; example < BATCH; example++)
        trainer->labels[example] = label_example(trainer, trainer->inputs[example]);
}

static float dot(const float *a, const float *b, int count)
{
    float sum = 0;
    for (int i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

static void forward(Trainer *trainer)
{
    PODPROF_SCOPE(podprof_begin(trainer->tracer, "forward:Dense"));
    for (int example = 0; example < BATCH; example++) {
        float *hidden = trainer->hidden[example];
        for (int unit = 0; unit < HIDDEN; unit++)
            hidden[unit] =
                tanhf(dot(trainer->weights.first[unit], trainer->inputs[example], INPUTS));
        trainer->errors[example] =
            dot(trainer->weights.second, hidden, HIDDEN) - trainer->labels[example];
    }
}

static void backward(Trainer *trainer)
{
    PODPROF_SCOPE(podprof_begin(trainer->tracer, "backward:DenseGrad"));
    Parameters *gradient = memset(&trainer->gradient, 0, sizeof *gradient);
    for (int example = 0; example < BATCH; example++) {
        float error = trainer->errors[example];
        gradient->loss += error * error / BATCH;
        for (int unit = 0; unit < HIDDEN; unit++) {
            float hidden = trainer->hidden[example][unit];
            float slope = error * trainer->weights.second[unit] * (1 - hidden * hidden);
            gradient->second[unit] += error * hidden / BATCH;
            for (int i = 0; i < INPUTS; i++)
                gradient->first[unit][i] += slope * trainer->inputs[example][i] / BATCH;
        }
    }
}

static bool sum_gradients(Trainer *trainer, const Tree *tree, int rank, int64_t step)
{
    PODPROF_SCOPE(podprof_begin_collective(trainer->tracer, "gradients:AllReduce", step));
    return tree_all_reduce(tree, rank, (float *)&trainer->gradient, PARAMETER_FLOATS);
}

static void update(Trainer *trainer, int ranks)
{
    PODPROF_SCOPE(podprof_begin(trainer->tracer, "update:ApplyGradientDescent"));
    float *weights = (float *)&trainer->weights;
    const float *gradient = (float *)&trainer->gradient;
    for (int i = 0; i < PARAMETER_FLOATS; i++)
        weights[i] -= LEARNING_RATE * gradient[i] / ranks;
}

void trainer_run(PodprofTracer *tracer, const Tree *tree, int rank, int64_t input_delay_us)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(WEIGHT_SEED);
    g_autofree Trainer *trainer = g_new(Trainer, 1);
    *trainer = (Trainer){tracer, random, input_delay_us};
    /* Every rank starts from the same weights, and then draws its own data. */
    for (int i = 0; i < PARAMETER_FLOATS; i++)
        ((float *)&trainer->weights)[i] = g_rand_double_range(random, -1, 1) / sqrt(INPUTS);
    g_rand_set_seed(random, WEIGHT_SEED + 1 + rank);

    for (int64_t step = 0;; step++) {
        PODPROF_NAMED_SCOPE(span, podprof_begin_step(tracer, step));
        load_batch(trainer);
        forward(trainer);
        backward(trainer);
        if (!sum_gradients(trainer, tree, rank, step))
            return;
        update(trainer, tree->ranks);
        podprof_set_double(span, "loss", trainer->gradient.loss / tree->ranks);
    }
}
