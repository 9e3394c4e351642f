/** WebCrypto is asynchronous and the SDK is not. So a signature is checked first, and the SDK is told the verdict. */

import type { Call } from "./python.js";

type Claim = Record<"key" | "value" | "message", number[]>;

/** `bundle` is a file's bytes, its path inside Python, or null for the embedded one. Other files are passed over. */
export async function checkSignature(sdk: Call, bundle: Uint8Array | string | null): Promise<void> {
  const isBytes = bundle instanceof Uint8Array;
  if (isBytes && String.fromCharCode(bundle[0], bundle[1]) !== "PK") return;
  const claim = sdk<Claim | null>("claim", [isBytes ? { $bytes: 0 } : bundle], isBytes ? [bundle] : []);
  if (!claim) return;
  const [key, value, message] = [claim.key, claim.value, claim.message].map((bytes) => new Uint8Array(bytes));
  try {
    const imported = await crypto.subtle.importKey("raw", key, "Ed25519", false, ["verify"]);
    sdk("settle", [claim, await crypto.subtle.verify("Ed25519", imported, value, message)]);
  } catch (error) {
    // A browser with no Ed25519 gives no verdict, and the SDK says so if it needs one.
    if ((error as Error).name === "DataError") sdk("settle", [claim, false]);
  }
}
