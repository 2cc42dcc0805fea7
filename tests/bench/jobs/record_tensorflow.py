"""An ordinary TensorFlow job: a residual network, Adam and tf.data, with marked steps."""

import recording
import tensorflow as tf

WIDTH, BLOCKS, CLASSES, BATCH = 64, 12, 10, 64


def augment(features, label):
    features = tf.cast(features, tf.float32) / 255
    return features + tf.random.normal(features.shape, stddev=0.05), label


tf.keras.utils.set_random_seed(1)
examples = (
    tf.random.uniform((8192, WIDTH), maxval=256, dtype=tf.int32),
    tf.random.uniform((8192,), maxval=CLASSES, dtype=tf.int32),
)
data = tf.data.Dataset.from_tensor_slices(examples).shuffle(1024).repeat()
batches = iter(data.map(augment).batch(BATCH, drop_remainder=True).prefetch(2))

layers = tf.keras.layers
inputs = x = tf.keras.Input((WIDTH,))
for _ in range(BLOCKS):
    hidden = layers.Dense(2 * WIDTH, activation="gelu")(layers.LayerNormalization()(x))
    x = x + layers.Dropout(0.1)(layers.Dense(WIDTH)(hidden))
model = tf.keras.Model(inputs, layers.Dense(CLASSES)(x))
optimizer = tf.keras.optimizers.Adam()


@tf.function
def train_step(iterator):
    features, labels = next(iterator)
    with tf.GradientTape() as tape:
        logits = model(features, training=True)
        loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits))
    optimizer.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)
    return loss


def step(number):
    with tf.profiler.experimental.Trace("train", step_num=number, _r=1):
        train_step(batches).numpy()


if __name__ == "__main__":
    recording.main(step, tf.profiler.experimental.Profile)
