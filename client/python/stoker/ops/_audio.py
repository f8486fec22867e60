"""The ops on decoded audio."""

from ._op import Op, make_op


def log_mel(
    n_fft: int = 400,
    hop_length: int = 160,
    n_mels: int = 80,
    preset: str | None = None,
    rate: int | None = None,
) -> Op:
    """Turns mono audio into a float32 log-mel spectrogram of shape (frames, n_mels).

    Each value is the natural logarithm of the power in one band of Slaney's mel scale.

    Args:
        n_fft, hop_length: The length of a frame, and the step from one frame to the next, in samples.
        n_mels: The number of bands, which cover 0 Hz to half the sample rate.
        preset: "whisper" gives that model's input instead: 30 s at 16 kHz, in the shape (n_mels, 3000).
        rate: The audio's sample rate in hertz. It is needed only if `decode_audio` cannot tell the op, as
            after a Python op. It does not resample.
    """
    return make_op("log_mel", n_fft=n_fft, hop_length=hop_length, n_mels=n_mels, preset=preset, rate=rate)
