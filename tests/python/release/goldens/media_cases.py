"""The pinned loaders of audio and video.

Values have a tolerance where soxr, libswscale or the C library's logarithm makes them.
"""

import json

from released_loaders import case, loader

from stoker import ops, sources

from . import inputs, media_inputs


def sounds(folder, *chain, rates=(16000,), channels=1):
    source = sources.files({"audio": media_inputs.sounds(folder, rates, channels)})
    return loader(source, {"audio": chain}, shuffle=True)


@case
def op_decode_audio(folder):
    return sounds(folder, ops.decode_audio(), rates=(8000, 16000), channels=2)


@case
def op_decode_audio_to_mono(folder):
    return sounds(folder, ops.decode_audio(rate=16000, mono=True), ops.pad_sequence(), channels=2)


@case(tolerances={"audio": 1e-4})
def op_decode_audio_at_another_rate(folder):
    return sounds(folder, ops.decode_audio(rate=16000), rates=(8000, 22050, 44100), channels=2)


@case(tolerances={"audio": 1e-3})
def op_log_mel(folder):
    return sounds(folder, ops.decode_audio(rate=16000), ops.log_mel())


@case(tolerances={"audio": 1e-3})
def op_log_mel_of_other_sizes(folder):
    spectrogram = ops.log_mel(n_fft=256, hop_length=100, n_mels=20, rate=8000)
    return sounds(folder, ops.decode_audio(), spectrogram, rates=(8000,))


@case(tolerances={"audio": 1e-3})
def op_log_mel_for_whisper(folder):
    """The crop keeps the frames that have sound, and the first that are padding."""
    start = [ops.reshape([80, 3000, 1]), ops.pad((0, 0, -2984, 0))]
    return sounds(folder, ops.decode_audio(rate=16000), ops.log_mel(preset="whisper"), *start)


def clips(folder, *chain, form=b"I420", **options):
    source = sources.video_folder(media_inputs.videos(folder, form), classes=["b", "a"])
    return loader(source, {"video": chain}, shuffle=True, **options)


@case
def op_decode_video_from_random(folder):
    return clips(folder, ops.decode_video(4, stride=2))


@case
def op_decode_video_from_center(folder):
    return clips(folder, ops.decode_video(4, stride=3, start="center"))


@case
def op_decode_video_from_first(folder):
    return clips(folder, ops.decode_video(6, start="first"))


@case
def op_decode_video_uniformly(folder):
    return clips(folder, ops.decode_video(7, start="uniform"))


@case
def op_decode_video_at_a_lower_rate(folder):
    return clips(folder, ops.decode_video(3, stride=2, fps=15))


@case
def op_decode_video_at_a_higher_rate(folder):
    return clips(folder, ops.decode_video(8, fps=40, start="center"))


def timed_clips(folder, times, **options):
    root = media_inputs.videos(folder)
    rows = [{"video": f"{'ab'[n % 2]}/{n}", "time": times(n)} for n in range(media_inputs.CLIPS)]
    table = inputs.write(folder / "times.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
    chain = [ops.read_file(root, suffix=".avi"), ops.decode_video(3, at="time", **options)]
    return loader(sources.jsonl(table), {"video": chain}, shuffle=True)


@case
def op_decode_video_at_a_time(folder):
    return timed_clips(folder, lambda index: (9 * index + 8) / 64, stride=2)


@case
def op_decode_video_at_a_list_of_times(folder):
    return timed_clips(folder, lambda index: [9 * index / 64, 0.035, 0.125][: 2 + index % 2])


@case
def image_ops_on_clips(folder):
    steps = [ops.random_resized_crop(10), ops.random_flip(), ops.rand_augment(), ops.random_erasing()]
    mix = ops.cutmix(num_classes=2, image="video")
    return clips(folder, ops.decode_video(3), *steps, ops.layout("TCHW"), batch_ops=[mix])


@case
def clips_with_channels_first(folder):
    return clips(folder, ops.decode_video(3), ops.normalize(0.45, 0.225), ops.layout("CTHW"))


@case(tolerances={"video": 3})
def clips_that_libswscale_converts(folder):
    return clips(folder, ops.decode_video(4), form=b"RGBA")


@case
def clips_of_h264_with_sound(folder):
    source = sources.subset(sources.files(media_inputs.movie(folder)), [0] * 10)
    chains = {
        "video": [ops.field("data"), ops.decode_video(4, stride=3)],
        "audio": [ops.field("data"), ops.decode_audio()],
    }
    return loader(source, chains)
