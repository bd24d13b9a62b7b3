"""Making one frontal studio face move like many people, filmed and tracked badly.

Landmarks are (batch, frames, 68, 2), centred on the face and in face radii.
"""

import torch
from torch import Tensor

from lipsplit.data.augment.rng import Rng
from lipsplit.types import LANDMARKS

UPPER_FACE = slice(27, 48)
MOUTH = slice(48, 68)
LOWER_LIP = [55, 56, 57, 58, 59, 65, 66, 67]
# How far the nose and lips stand out from a face that is otherwise a cylinder, in face radii.
RELIEF = {28: 0.1, 29: 0.2, 30: 0.35, 31: 0.1, 32: 0.15, 33: 0.2, 34: 0.15, 35: 0.1} | dict.fromkeys(range(48, 68), 0.1)


def normalise(landmarks: Tensor, seen: Tensor) -> Tensor:
    centred = (landmarks - landmarks[:, :, UPPER_FACE].mean(2, keepdim=True)) * seen[..., None, None]
    resting = _resting(centred, seen)[:, :, : MOUTH.start]
    radius = (resting - resting.mean(2, keepdim=True)).square().sum(-1, keepdim=True).mean(2, keepdim=True).sqrt()
    return centred / radius.clamp_min(1e-6)


def change_person(landmarks: Tensor, seen: Tensor, rng: Rng) -> Tensor:
    """Another shape of face, other habits of speech, and expressions that have nothing to do with it."""
    batch, frames = seen.shape
    resting = _resting(landmarks, seen)
    closed = _resting(landmarks, seen & (_gap(landmarks) <= _gap(resting)))
    vigour = rng.log_uniform(0.45, 1.7, batch, 1, 1, 1) * rng.log_uniform(0.7, 1.4, batch, 1, 1, 2)
    vigour = vigour * torch.exp(0.2 * rng.normal(batch, 1, LANDMARKS, 1))
    moved = closed + (landmarks - closed) * vigour + 0.012 * rng.normal(batch, 1, LANDMARKS, 2)
    smile = 0.08 * rng.wander(frames, 15, batch) * rng.uniform(0, 1, batch, 1)
    moved[:, :, MOUTH, 0] += smile[..., None] * (closed[:, :, MOUTH, 0] - closed[:, :, MOUTH, 0].mean(2, keepdim=True))
    parted = 0.06 * rng.wander(frames, 25, batch).abs() * rng.uniform(0, 1, batch, 1) ** 2
    moved[:, :, LOWER_LIP, 1] += parted[..., None]
    return moved * rng.log_uniform(0.88, 1.14, batch, 1, 1, 2)


def turn_head(landmarks: Tensor, rng: Rng) -> Tensor:
    """Looks up to about 60 degrees to the side, and nods and turns while talking."""
    batch, frames = landmarks.shape[:2]
    x, y = landmarks.unbind(-1)
    depth = torch.tensor([RELIEF.get(point, 0.0) for point in range(LANDMARKS)]) - 0.6 * x.square()

    def angle(spread: float, sway: float) -> Tensor:
        motion = rng.wander(frames, 18, batch) + 0.2 * rng.wander(frames, 5, batch)
        return (spread * rng.normal(batch, 1) + sway * rng.uniform(0, 1, batch, 1) ** 2 * motion)[..., None]

    yaw, pitch = angle(0.4, 0.3).clamp(-1.1, 1.1), angle(0.15, 0.15)
    x, depth = x * yaw.cos() + depth * yaw.sin(), depth * yaw.cos() - x * yaw.sin()
    return torch.stack([x, y * pitch.cos() + depth * pitch.sin()], -1)


def track_badly(landmarks: Tensor, seen: Tensor, rng: Rng) -> tuple[Tensor, Tensor]:
    """What the challenge's degraded videos do to landmarks, and what trackers do anyway. Also gives `seen`."""
    batch, frames = seen.shape
    blur = rng.uniform(-0.2, 0.3, batch, 1, 1, 1).clamp_min(0)
    landmarks = torch.lerp(landmarks, (_at(landmarks, -1) + _at(landmarks, 1)) / 2, 2 * blur)

    covered = rng.spans(0.15, 0.3, 0.5, batch, frames)[..., None, None]
    guess = _resting(landmarks, seen)[:, :, MOUTH] + 0.02 * rng.normal(batch, frames, 1, 2)
    guess[:, :, [point - MOUTH.start for point in LOWER_LIP], 1] += 0.04 * rng.wander(frames, 3, batch)[..., None]
    hidden = covered * rng.uniform(0.5, 1, batch, 1, 1, 1)
    landmarks[:, :, MOUTH] = torch.lerp(landmarks[:, :, MOUTH], guess, hidden)

    noisy = rng.spans(0.2, 0.1, 0.5, batch, frames)[..., None, None] | covered
    shake = rng.log_uniform(0.001, 0.014, batch, 1, 1, 1) + 0.015 * noisy
    landmarks = landmarks + shake * rng.normal(*landmarks.shape)
    lip_shake = shake[..., 0] * rng.uniform(0, 1, batch, 1, 1) * rng.normal(batch, frames, 1)
    landmarks[:, :, LOWER_LIP, 1] += lip_shake

    # Lower frame rates and stalls repeat the frame before.
    steps = torch.arange(frames)
    rate = torch.where(rng.chance(0.2, batch, 1), rng.uniform(0.45, 1, batch, 1), 1)
    repeated = ((steps * rate).floor() == ((steps - 1) * rate).floor()) | rng.spans(0.08, 0.05, 0.3, batch, frames)
    shown = (steps * ~repeated).cummax(1).values
    rows = torch.arange(batch)[:, None]
    lost = rng.spans(0.12, 0.1, 0.6, batch, frames) | (rng.chance(0.1, batch, frames) & rng.chance(0.1, batch, 1))
    return landmarks[rows, shown], seen[rows, shown] & ~lost


def _gap(landmarks: Tensor) -> Tensor:
    return landmarks[:, :, 66, 1] - landmarks[:, :, 62, 1]


def _resting(landmarks: Tensor, seen: Tensor) -> Tensor:
    weights = seen[..., None, None].float() + 1e-6
    return (landmarks * weights).sum(1, keepdim=True) / weights.sum(1, keepdim=True)


def _at(landmarks: Tensor, offset: int) -> Tensor:
    frames = landmarks.shape[1]
    return landmarks[:, (torch.arange(frames) + offset).clamp(0, frames - 1)]
