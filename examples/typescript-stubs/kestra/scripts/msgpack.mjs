// As much of MessagePack as a bundle's frames use, so that the task needs no package.

function head(tag, number) {
  const bytes = Buffer.alloc(5, tag);
  bytes.writeUInt32BE(number, 1);
  return bytes;
}

export function pack(value) {
  if (value === null || value === undefined) return Buffer.from([0xc0]);
  if (typeof value === "boolean") return Buffer.from([value ? 0xc3 : 0xc2]);
  if (typeof value === "number") {
    const bytes = Buffer.alloc(9, 0xcb);
    bytes.writeDoubleBE(value, 1);
    return bytes;
  }
  if (typeof value === "string") return Buffer.concat([head(0xdb, Buffer.byteLength(value)), Buffer.from(value)]);
  if (Array.isArray(value)) return Buffer.concat([head(0xdd, value.length), ...value.map(pack)]);
  const entries = Object.entries(value);
  return Buffer.concat([head(0xdf, entries.length), ...entries.flat().map(pack)]);
}

export function unpack(bytes) {
  let at = 0;
  const take = (count) => bytes.subarray(at, (at += count));
  const unsigned = (size) => (size === 8 ? Number(take(8).readBigUInt64BE()) : take(size).readUIntBE(0, size));
  const signed = (size) => (size === 8 ? Number(take(8).readBigInt64BE()) : take(size).readIntBE(0, size));
  const text = (length) => take(length).toString();
  const list = (length) => Array.from({ length }, next);
  const object = (length) => Object.fromEntries(Array.from({ length }, () => [next(), next()]));

  // The one extension in use is a Date.
  function date(size) {
    const data = take(size + 1).subarray(1);
    if (size === 4) return new Date(data.readUInt32BE() * 1000);
    const whole = size === 8 ? data.readBigUInt64BE() : 0n;
    const seconds = size === 8 ? whole & 0x3ffffffffn : data.readBigInt64BE(4);
    return new Date(Number(seconds) * 1000 + (size === 8 ? Number(whole >> 34n) : data.readUInt32BE()) / 1e6);
  }

  function next() {
    const tag = unsigned(1);
    if (tag < 0x80) return tag;
    if (tag < 0x90) return object(tag - 0x80);
    if (tag < 0xa0) return list(tag - 0x90);
    if (tag < 0xc0) return text(tag - 0xa0);
    if (tag < 0xc4) return tag === 0xc0 ? null : tag === 0xc3;
    if (tag < 0xc7) return [...take(unsigned(2 ** (tag - 0xc4)))];
    if (tag < 0xca) return date(unsigned(2 ** (tag - 0xc7)));
    if (tag < 0xcc) return tag === 0xca ? take(4).readFloatBE() : take(8).readDoubleBE();
    if (tag < 0xd0) return unsigned(2 ** (tag - 0xcc));
    if (tag < 0xd4) return signed(2 ** (tag - 0xd0));
    if (tag < 0xd9) return date(2 ** (tag - 0xd4));
    if (tag < 0xdc) return text(unsigned(2 ** (tag - 0xd9)));
    if (tag < 0xde) return list(unsigned(2 ** (tag - 0xdb)));
    return tag < 0xe0 ? object(unsigned(2 ** (tag - 0xdd))) : tag - 0x100;
  }

  return next();
}
