"""EMIMC, with samples as rows and the paper's symbols as names."""

import numpy as np
from sklearn.cluster import KMeans
from sklearn.preprocessing import normalize


def procrustes(B):
    U, _, Vt = np.linalg.svd(B, full_matrices=False)
    return U @ Vt


def shrink_rows(C, threshold):
    """Eq. 17."""
    lengths = np.linalg.norm(C, axis=1, keepdims=True)
    return C * (1 - threshold / np.maximum(lengths, threshold))


def shrink_tensor(T, weight, sharpness=1.0, along_samples=False):
    """Eq. 20 to 24, for a tensor of slices by samples by width."""
    T = T.transpose(1, 0, 2) if along_samples else T
    spectrum = np.real_if_close(np.fft.fft(T, axis=0))
    U, S, Vt = np.linalg.svd(spectrum, full_matrices=False)
    x = S
    for _ in range(5):
        decayed = np.exp(-sharpness * x)
        x = np.maximum(S - weight * 2 * sharpness * decayed / (1 + decayed) ** 2, 0)
    M = np.fft.ifft(U * x[:, None] @ Vt, axis=0).real
    return M.transpose(1, 0, 2) if along_samples else M


class PlainEmimc:
    """Algorithm 1. It keeps every representation."""

    def __init__(self, k, seed=0, m=50, alpha=0.01, beta=0.01, rate=1.0, **tensor_options):
        self.k, self.seed, self.m, self.alpha, self.beta, self.rate = k, seed, m, alpha, beta, rate
        self.tensor_options = tensor_options
        self.past, self.iterations = [], []

    def history(self):
        """Eq. 5 and 6."""
        w = np.arange(len(self.past), 0, -1.0) ** -self.rate
        return sum(wi * Zi for wi, Zi in zip(w / w.sum(), self.past, strict=True))

    def solve(self, X):
        alpha, Z_hist = self.alpha, self.history()
        Z = X @ np.linalg.eigh(X.T @ X)[1][:, ::-1][:, : self.m]
        if self.past and alpha:
            Z = Z @ procrustes(Z.T @ Z_hist)
        E, Y, J = np.zeros_like(X), np.zeros_like(X), np.zeros((2, *Z.shape))
        mu = rho = 1e-4
        gap = 0.0
        self.iterations.append(0)
        while self.iterations[-1] < 50:
            self.iterations[-1] += 1
            A = procrustes(Z.T @ (X - E + Y / mu))
            E = shrink_rows(X - Z @ A + Y / mu, 1 / mu)
            fitted = (X - E + Y / mu) @ A.T
            if self.past:
                associated = self.past[-1] @ procrustes(self.past[-1].T @ Z)
                T = np.stack([Z_hist, Z]) + J / rho
                M = shrink_tensor(T, self.beta / rho, **self.tensor_options)
                Z = (mu * fitted + 2 * alpha * associated + rho * M[1] - J[1]) / (
                    mu + 2 * alpha + rho
                )
                gap = np.stack([Z_hist, Z]) - M
                J = J + rho * gap
            else:
                Z = fitted
            residual = X - Z @ A - E
            Y = Y + mu * residual
            mu, rho = min(2 * mu, 1e10), min(2 * rho, 1e10)
            if max(np.linalg.norm(residual), np.linalg.norm(gap)) <= 1e-3 * np.sqrt(len(X)):
                break
        return Z

    def add_view(self, view):
        X = normalize(np.asarray(view, np.float64))
        self.past.append(self.solve(np.pad(X, ((0, 0), (0, max(self.m - X.shape[1], 0))))))
        U = np.linalg.svd(self.history(), full_matrices=False)[0][:, : self.k]
        return KMeans(self.k, n_init=10, random_state=self.seed).fit_predict(normalize(U))
