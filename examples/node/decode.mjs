// Decodes a cf32 recording on a server, knowing nothing but receiver.proto, and prints one JSON
// line for each block. If a server goes away, the next one carries on.
//
//   npm install
//   node decode.mjs pass.cf32 link.json HOST:PORT [HOST:PORT ...]
//
// link.json holds the fields of the Link message, with `codes` as one index or one list of indices
// for each user, and `scrambling` as a list of +1 and -1.

import { createReadStream, readFileSync } from "node:fs";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import grpc from "@grpc/grpc-js";
import loader from "@grpc/proto-loader";

const PROTO = join(import.meta.dirname, "../../proto/unjam_api/v1/receiver.proto");
const SAMPLE_BYTES = 8;
const CHUNK_BYTES = 65536 * SAMPLE_BYTES;
const RESUMABLE = [grpc.status.UNAVAILABLE, grpc.status.CANCELLED];
const MAX_FAILURES = 10; // in a row, with no block between them
const PAUSE_MS = 200;

const definition = loader.loadSync(PROTO, { keepCase: true, longs: Number, enums: String, defaults: true });
const { ReceiverService } = grpc.loadPackageDefinition(definition).unjam_api.v1;

function readLink(path) {
  const { codes, scrambling = [], ...fields } = JSON.parse(readFileSync(path, "utf8"));
  const indices = Buffer.from(Uint16Array.from(codes.flat()).buffer);
  const chips = Buffer.from(Float32Array.from(scrambling.flatMap((chip) => [chip, 0])).buffer);
  return { ...fields, codes: { user_count: codes.length, indices }, scrambling: { chips } };
}

async function* requests(recording, link, resume) {
  yield { start: { link, resume } };
  const start = (resume?.replay_from_sample ?? 0) * SAMPLE_BYTES;
  for await (const data of createReadStream(recording, { start, highWaterMark: CHUNK_BYTES })) {
    yield { chunk: { samples: { format: "SAMPLE_FORMAT_CF32", data } } };
  }
}

async function* blocks(recording, link, addresses) {
  let resume;
  for (let turn = 0, failures = 0; ; turn++) {
    const address = addresses[turn % addresses.length];
    const client = new ReceiverService(address, grpc.credentials.createInsecure());
    const call = client.ReceiveStream();
    pipeline(requests(recording, link, resume), call, () => {}); // its errors reach the loop below
    try {
      for await (const reply of call) {
        yield* reply.blocks;
        resume = reply.resume;
        if (reply.blocks.length) failures = 0;
      }
      return;
    } catch (error) {
      if (!RESUMABLE.includes(error.code) || ++failures > MAX_FAILURES) throw error;
      await sleep(PAUSE_MS);
    } finally {
      call.cancel();
      client.close();
    }
  }
}

const [recording, linkFile, ...addresses] = process.argv.slice(2);
try {
  if (!addresses.length) throw new Error("usage: node decode.mjs pass.cf32 link.json HOST:PORT ...");
  for await (const block of blocks(recording, readLink(linkFile), addresses)) {
    const { first_sample, bit_count, locked, discontinuity } = block;
    const row = Math.ceil(bit_count / 8);
    const bits = block.user_locked.map((_, user) => block.bits.toString("hex", user * row, (user + 1) * row));
    console.log(JSON.stringify({ first_sample, bit_count, locked, discontinuity, jammer: block.jamming.kind, bits }));
  }
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
}
