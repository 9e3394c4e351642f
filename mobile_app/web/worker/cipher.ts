/** For `Browser` in platforms/browser.py. Web Crypto is asynchronous, so Python cannot call it. */

import { gcm } from "@noble/ciphers/aes.js";
import { pbkdf2 } from "@noble/hashes/pbkdf2.js";
import { sha256 } from "@noble/hashes/sha2.js";

export type PythonBytes = { toJs(): Uint8Array<ArrayBuffer>; destroy(): void };

export const cipher = {
  stretch: (secret: PythonBytes, salt: PythonBytes, c: number) =>
    pbkdf2(sha256, secret.toJs(), salt.toJs(), { c, dkLen: 32 }),
  seal: (key: PythonBytes, nonce: PythonBytes, plain: PythonBytes) =>
    gcm(key.toJs(), nonce.toJs()).encrypt(plain.toJs()),
  unseal(key: PythonBytes, nonce: PythonBytes, sealed: PythonBytes) {
    try {
      return gcm(key.toJs(), nonce.toJs()).decrypt(sealed.toJs());
    } catch {
      return undefined; // the tag does not hold
    }
  },
};
