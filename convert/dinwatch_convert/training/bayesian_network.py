"""One hidden layer, fitted by Levenberg-Marquardt with Bayesian regularisation (Foresee and Hagan 1997)."""

from typing import Self

import numpy as np

from dinwatch.core.units import Floats

HIDDEN_UNITS = 10

_MOST_STEPS = 1000
_FIRST_DAMPING, _LARGEST_DAMPING = 0.005, 1e10
_SETTLED = 1e-7  # a step that lowers the objective by less than this share is the last


class BayesianNetwork:
    """It minimises beta * (sum of squared errors) + alpha * (sum of squared weights), and after each step
    sets alpha and beta to the values that the data make most probable. Inputs and goals are standardised.
    """

    def __init__(self, seed: int = 0) -> None:
        self._seed = seed

    def fit(self, inputs: Floats, goals: Floats) -> Self:
        inputs, goals = np.asarray(inputs, float), np.asarray(goals, float)
        self._mean, self._spread = inputs.mean(axis=0), inputs.std(axis=0) + 1e-12
        self._goal_mean, self._goal_spread = goals.mean(), goals.std() + 1e-12
        scaled = np.column_stack([(inputs - self._mean) / self._spread, np.ones(len(inputs))])
        self._weights = _solved(scaled, (goals - self._goal_mean) / self._goal_spread, self._seed)
        return self

    def layers(self) -> list[Floats]:
        """Kernel and bias of the tanh layer and then of the linear one, for values as they come."""
        hidden, output = _split(self._weights)
        kernel = hidden[:-1] / self._spread[:, None]
        output = output * self._goal_spread
        return [kernel, hidden[-1] - self._mean @ kernel, output[:-1, None], output[-1:] + self._goal_mean]

    def predict(self, inputs: Floats) -> Floats:
        kernel, bias, output, offset = self.layers()
        return np.asarray(np.tanh(inputs @ kernel + bias) @ output + offset)[:, 0]


def _split(weights: Floats) -> tuple[Floats, Floats]:
    return weights[: -HIDDEN_UNITS - 1].reshape(-1, HIDDEN_UNITS), weights[-HIDDEN_UNITS - 1 :]


def _errors_and_jacobian(weights: Floats, inputs: Floats, goals: Floats) -> tuple[Floats, Floats]:
    hidden, output = _split(weights)
    units = np.column_stack([np.tanh(inputs @ hidden), np.ones(len(inputs))])
    slopes = (1 - units[:, :-1] ** 2) * output[:-1]
    by_hidden = (inputs[:, :, None] * slopes[:, None, :]).reshape(len(inputs), -1)
    return units @ output - goals, np.hstack([by_hidden, units])


def _solved(inputs: Floats, goals: Floats, seed: int) -> Floats:
    weights = np.random.default_rng(seed).normal(0, 0.5, (inputs.shape[1] + 1) * HIDDEN_UNITS + 1)
    errors, jacobian = _errors_and_jacobian(weights, inputs, goals)
    alpha, beta, damping = 0.01, 1.0, _FIRST_DAMPING
    for _ in range(_MOST_STEPS):
        curvatures, axes = np.linalg.eigh(jacobian.T @ jacobian)
        curvatures = beta * np.maximum(curvatures, 0)
        gradient = axes.T @ (beta * jacobian.T @ errors + alpha * weights)
        before = beta * errors @ errors + alpha * weights @ weights
        while damping < _LARGEST_DAMPING:
            tried = weights - axes @ (gradient / (curvatures + alpha + damping))
            new_errors, new_jacobian = _errors_and_jacobian(tried, inputs, goals)
            if (after := beta * new_errors @ new_errors + alpha * tried @ tried) < before:
                break
            damping *= 10
        else:
            break
        weights, errors, jacobian, damping = tried, new_errors, new_jacobian, max(damping / 10, 1e-12)
        effective = float(np.sum(curvatures / (curvatures + alpha)))  # weights that the data determine
        alpha = effective / float(2 * weights @ weights + 1e-12)
        beta = max(len(goals) - effective, 1) / float(2 * errors @ errors + 1e-12)
        if before - after < _SETTLED * before:
            break
    return np.asarray(weights)
