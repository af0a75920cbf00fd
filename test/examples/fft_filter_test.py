#!/usr/bin/env python3
"""Tests the fft_filter example on generated images."""

import math
import os
import random
import sys
import tempfile
import unittest
from pathlib import Path

sys.dont_write_bytecode = True
from pictures import jpeg, png, png_of, read_png
from program import DISTINCT_WAYS, SCRATCH, WAYS, TestCase, run, run_on, take_path, total, with_changed_kernel

FFT_FILTER = take_path("FFT_FILTER")
CPU, COPYING = WAYS[:2]


def noise(width, height, channels):
    generator = random.Random(width)
    return [[tuple(generator.randbytes(channels)) for _ in range(width)] for _ in range(height)]


def noise_file(width, height, channels):
    generator = random.Random(width)
    rows = [generator.randbytes(width * channels) for _ in range(height)]
    return png_of(width, height, 8, [0, 4, 2, 6][channels - 1], rows)


def folder_of(files):
    folder = Path(tempfile.mkdtemp(dir=SCRATCH))
    for name, data in files.items():
        (folder / name).write_bytes(data)
    return folder


class FilterTestCase(TestCase):
    def filtered(self, data, *options, way=CPU):
        folder = folder_of({"in": data})
        result = run_on(way, FFT_FILTER, folder / "in", "-o", folder / "out.png", *options)
        self.assertEqual(self.succeeded(result), f"{folder}/out.png\n")
        return read_png(folder / "out.png")


class Filtering(FilterTestCase):
    def test_a_wave_is_scaled_by_the_gain_of_its_frequency(self):
        # These waves fit the mirrored image, so the gain holds up to the edges. The first is at the cutoff.
        frequencies = [(0.1, 0), (0, 0.04), (0.05, 0.12)]

        def waves(x, y):
            return [math.cos(math.tau * u * (x + 0.5)) * math.cos(math.tau * v * (y + 0.5)) for u, v in frequencies]

        pixels = [(x, y) for y in range(75) for x in range(130)]
        image = [[(*(round(128 + 100 * wave) for wave in waves(x, y)), x) for x in range(130)] for y in range(75)]
        low = [2 ** -((u * u + v * v) / 0.01) for u, v in frequencies]
        for name, gains in {"low": low, "high": [1 - gain for gain in low]}.items():
            for way in DISTINCT_WAYS:
                with self.subTest(name=name, way=way):
                    result = self.filtered(png(image), "--pass", name, "--cutoff=0.1", way=way)
                    errors = (
                        abs(sample - 128 - 100 * gain * wave)
                        for x, y in pixels
                        for sample, gain, wave in zip(result[y][x], gains, waves(x, y))
                    )
                    self.assertLess(max(errors), 1.1)
                    self.assertTrue(all(result[y][x][3] == x for x, y in pixels))

    def verify(self, shapes, ways, *options):
        folder = folder_of({f"{shape}.png": noise_file(*shape) for shape in shapes})
        for way in ways:
            with self.subTest(way=way, options=options):
                result = run_on(way, FFT_FILTER, folder, "-o", folder / "out", "--verify", *options)
                self.assertEqual(len(self.succeeded(result).splitlines()), len(shapes))

    def test_images_of_any_size_agree_with_a_convolution(self):
        shapes = [(1, 1, 1), (2, 3, 2), (1, 2500, 3), (2500, 1, 4), (56, 57, 1), (331, 223, 3), (200, 700, 2)]
        self.verify(shapes, WAYS)
        self.verify(shapes, DISTINCT_WAYS, "--pass=high", "--cutoff=0.25")

    def test_the_widest_blur_and_a_row_of_several_pieces(self):
        self.verify([(5, 4, 3), (7000, 2, 4)], [CPU, COPYING], "--cutoff=0.002")

    def test_only_the_image_comes_back_from_the_device(self):
        folder = folder_of({"in.png": noise_file(300, 500, 3)})
        result = run_on(COPYING, FFT_FILTER, folder / "in.png", "--stats")
        self.succeeded(result)
        self.assertEqual(total("bytes_downloaded", result), 300 * 500 * 3)

    def test_verify_notices_a_wrong_kernel_and_nothing_is_written(self):
        wrong = with_changed_kernel("fft_filter.cl", "convert_uchar_sat_rte", "convert_uchar_sat")
        self.refused(run_on(COPYING, FFT_FILTER, "--verify", "-o", "wrong.png", env=wrong), 1, "a convolution gives")
        self.assertFalse((SCRATCH / "wrong.png").exists())


class Formats(FilterTestCase):
    def test_a_palette_and_16_bits_give_the_same_as_8_bits(self):
        palette = [(200, 10, 30), (0, 90, 255), (128, 128, 7)]
        indices = [bytes((x * y) % 3 for x in range(20)) for y in range(9)]
        expected = self.filtered(png([[palette[index] for index in row] for row in indices]))
        self.assertEqual(self.filtered(png_of(20, 9, 8, 3, indices, PLTE=bytes(sum(palette, ())))), expected)
        wide = [bytes(sample for index in row for sample in palette[index] for _ in "12") for row in indices]
        self.assertEqual(self.filtered(png_of(20, 9, 16, 2, wide)), expected)

    def test_a_jpeg_is_turned_as_its_exif_data_says(self):
        blocks = noise(3, 2, 1)
        image = [[pixel for pixel in row for _ in range(8)] for row in blocks for _ in range(8)]

        def mirrored(rows):
            return [row[::-1] for row in rows]

        turned = list(zip(*image))
        uprights = [image, mirrored(image), mirrored(image[::-1]), image[::-1]]
        uprights += [turned, mirrored(turned), mirrored(turned[::-1]), turned[::-1]]
        for orientation, upright in enumerate(uprights, 1):
            with self.subTest(orientation=orientation):
                self.assertEqual(self.filtered(jpeg(blocks, orientation)), self.filtered(png(upright)))

    def test_a_jpeg_in_colour(self):
        self.assertEqual(self.filtered(jpeg([[(100, 128, 178)]])), [[(170, 64, 100)] * 8] * 8)


class Files(FilterTestCase):
    def test_a_corrupt_image_fails_alone(self):
        good, photo = noise_file(40, 30, 3), jpeg(noise(20, 20, 3))
        bad = {
            "cut.jpg": (photo[: len(photo) // 2], "cannot decode the JPEG"),
            "cut.png": (good[:2000], "cannot decode the PNG"),
            "empty.png": (b"", "the file is empty"),
            "flipped.png": (good[:2000] + bytes([good[2000] ^ 1]) + good[2001:], "cannot decode the PNG"),
            "huge.png": (png_of(30_000, 30_000, 8, 0, []), "over the limit"),
            "text.jpg": (b"<html>", "not a PNG or JPEG"),
        }
        files = {"a.png": good, "d.JPG": photo, "z.png": good, "z.jpeg": photo, "notes.txt": b"", "._a.png": b""}
        folder = folder_of({**files, **{name: data for name, (data, _) in bad.items()}})
        for way in DISTINCT_WAYS:
            with self.subTest(way=way):
                out = folder_of({})
                result = run_on(way, FFT_FILTER, folder, "-o", out, "--verify")
                self.assertEqual(result.returncode, 1)
                names = ["a.png", "d.png", "z.jpeg.png", "z.png"]
                self.assertEqual(result.stdout.decode().splitlines(), [str(out / name) for name in names])
                self.assertEqual(sorted(os.listdir(out)), names)
                *errors, report, _ = result.stderr.decode().splitlines()
                self.assertIn("filtered 4 of 10 images", report)
                for line, (name, (_, cause)) in zip(errors, bad.items(), strict=True):
                    self.assertRegex(line, f"/{name}: .*{cause}")

    def test_more_images_than_are_in_flight_keep_their_order_and_their_pixels(self):
        folder = folder_of({f"{grey:03}.png": png([[(grey,)] * 3]) for grey in range(100)})
        names = self.succeeded(run_on(CPU, FFT_FILTER, f"{folder}/")).splitlines()
        self.assertEqual(names, [f"{folder.name}-low/{grey:03}.png" for grey in range(100)])
        self.assertEqual([read_png(SCRATCH / name) for name in names], [[[(grey,)] * 3] for grey in range(100)])

    def test_default_names(self):
        photo = folder_of({"my photo.jpg": jpeg([[(9,)]])}) / "my photo.jpg"
        for arguments, name in [
            ([], "chart-low.png"),
            ([photo, "--pass=high"], "my photo-high.png"),
            ([photo, "-o", "new/"], "new/my photo-low.png"),
        ]:
            self.assertEqual(self.succeeded(run_on(CPU, FFT_FILTER, *arguments)), name + "\n")
            self.assertTrue((SCRATCH / name).is_file())

    def test_an_input_is_never_replaced(self):
        data = noise_file(4, 4, 1)
        folder = folder_of({"a.png": data})
        for path in [folder, folder / "a.png"]:
            self.refused(run([FFT_FILTER, path, "-o", path]), 1, "would replace")
        self.assertEqual((folder / "a.png").read_bytes(), data)

    def test_bad_paths_and_options(self):
        vast = folder_of({"vast.png": b""}) / "vast.png"
        os.truncate(vast, 1 << 33)
        self.refused(run_on(CPU, FFT_FILTER, vast), 1, "vast.png: File too large")
        self.refused(run_on(CPU, FFT_FILTER, "missing.png"), 1, "missing.png: No such file or directory")
        self.refused(run_on(CPU, FFT_FILTER, folder_of({})), 1, "has no .png")
        self.refused(run_on(CPU, FFT_FILTER, "-o", "nowhere/a.png"), 1, "cannot write nowhere/a.png")
        self.refused(run_on(CPU, FFT_FILTER, "-o", "a.jpg"), 1, "a.jpg", "PNG")
        for option, value in [("--cutoff", "0"), ("--cutoff", "0.3"), ("--cutoff", "nan"), ("--pass", "band")]:
            self.refused(run([FFT_FILTER, option, value]), 2, option, value)

    def test_the_shared_options(self):
        self.check_shared_options(FFT_FILTER)


unittest.main()
