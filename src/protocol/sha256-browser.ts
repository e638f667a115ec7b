import { sha256 } from "@noble/hashes/sha2.js";
import { bytesToHex, utf8ToBytes } from "@noble/hashes/utils.js";

// Web Crypto is asynchronous, and absent from pages served over plain HTTP.
export const sha256Hex = (text: string): string => bytesToHex(sha256(utf8ToBytes(text)));
