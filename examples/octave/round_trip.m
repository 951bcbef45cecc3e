% Make a jammed frame, decode it with unjam, and count the errors: octave-cli round_trip.m
% It uses no toolbox, and writes frame.mat and result.mat in the current folder.

M = 256;  % chips a bit
N = 400;  % bits
K = 8;    % users
rng(1);

% Each user draws a new Walsh code for every bit. The indices count from 1, as usual here.
W = hadamard(M);
bits = rand(K, N) > 0.5;
codes = zeros(K, N);
S = zeros(M, N);
for n = 1:N
  codes(:, n) = randperm(M, K);
  S(:, n) = W(:, codes(:, n)) * (1 - 2 * bits(:, n)) / sqrt(K);
end

% A tone 30 dB stronger than all the users together, echoes, and noise 10 dB under the users.
J = 10^(30 / 20) * reshape(exp(2i * pi * 0.123 * (0:M * N - 1)), M, N);
h = [1, 0.3i, -0.1];
V = 10^(-10 / 20) * complex(randn(M, N), randn(M, N)) / sqrt(2);
Y = ifft(fft(S + J) .* fft(h(:), M)) + V;

save('frame.mat', 'Y', 'codes', 'h', '-v7');
status = system('unjam decode frame.mat --one-based -o result.mat');
assert(status == 0, 'unjam decode failed');

result = load('result.mat');
fprintf('%d errors in %d bits, under %s at SJR %.0f dB\n', ...
        nnz(result.bits ~= bits), numel(bits), result.jamming_kind, result.jamming_sjr_db);
