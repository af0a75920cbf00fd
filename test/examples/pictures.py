"""Just enough of PNG and JPEG to make inputs and read results. An image is rows of pixels, each a tuple of samples."""

import struct
import zlib

PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
COLOUR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}


def png_of(width, height, depth, colour_type, rows, **extra_chunks):
    chunks = {
        "IHDR": struct.pack(">IIBBxxx", width, height, depth, colour_type),
        **extra_chunks,
        "IDAT": zlib.compress(b"".join(b"\0" + row for row in rows), 0),
        "IEND": b"",
    }
    parts = [name.encode() + data for name, data in chunks.items()]
    framed = (struct.pack(">I", len(part) - 4) + part + struct.pack(">I", zlib.crc32(part)) for part in parts)
    return PNG_SIGNATURE + b"".join(framed)


def png(image):
    rows = [bytes(sample for pixel in row for sample in pixel) for row in image]
    return png_of(len(image[0]), len(image), 8, COLOUR_TYPES[len(image[0][0])], rows)


def read_png(path):
    """Reads 8-bit samples from a file with one IDAT chunk."""
    data = path.read_bytes()
    assert data.startswith(PNG_SIGNATURE) and data[37:41] == b"IDAT" and data[-8:-4] == b"IEND"
    width, height, _, colour_type = struct.unpack_from(">IIBB", data, 16)
    channels = {kind: count for count, kind in COLOUR_TYPES.items()}[colour_type]
    stream, size = zlib.decompress(data[41:-16]), width * channels
    image, above = [], [0] * (channels + size)
    for first in range(0, height * (size + 1), size + 1):
        row = [0] * channels
        for i, byte in enumerate(stream[first + 1 : first + 1 + size]):
            a, b, c = row[i], above[i + channels], above[i]
            paeth = min((a, b, c), key=lambda near: abs(a + b - c - near))
            row.append((byte + (0, a, b, (a + b) // 2, paeth)[stream[first]]) % 256)
        image.append([tuple(row[i : i + channels]) for i in range(channels, len(row), channels)])
        above = row
    return image


def jpeg(blocks, orientation=1):
    """A baseline JPEG in which each pixel of `blocks`, grey or YCbCr, fills 8 x 8."""
    channels = len(blocks[0][0])
    bits, before = "", [128] * channels
    for pixel in (pixel for row in blocks for pixel in row):
        for change in (now - old for now, old in zip(pixel, before)):
            size = abs(change).bit_length()
            digits = f"{(change - (change < 0)) % (1 << size):0{size}b}" if size else ""
            bits += f"{size:04b}{digits}0"
        before = pixel
    bits += "1" * (-len(bits) % 8)
    scan = int(bits, 2).to_bytes(len(bits) // 8, "big").replace(b"\xff", b"\xff\0")

    numbers = range(1, channels + 1)
    frame = struct.pack(">BHHB", 8, 8 * len(blocks), 8 * len(blocks[0]), channels)
    segments = [
        (0xE1, b"Exif\0\0MM" + struct.pack(">HIHHHIHxxI", 42, 8, 1, 0x112, 3, 1, orientation, 0)),
        (0xDB, b"\0" + b"\x08" * 64),
        (0xC0, frame + b"".join(bytes([number, 0x11, 0]) for number in numbers)),
        (0xC4, b"\x00" + bytes([0, 0, 0, 12] + [0] * 12) + bytes(range(12))),
        (0xC4, b"\x10" + bytes([1] + [0] * 15) + b"\0"),
        (0xDA, bytes([channels]) + b"".join(bytes([number, 0]) for number in numbers) + b"\0\x3f\0"),
    ]
    head = b"".join(struct.pack(">BBH", 0xFF, marker, len(data) + 2) + data for marker, data in segments)
    return b"\xff\xd8" + head + scan + b"\xff\xd9"
