// AES-GCM and Ed25519 from CryptoKit, for platforms/ios.py. A file is rewritten in place. Other bytes are in base 64.

import CryptoKit
import Foundation

@objc(SonoCipher)
public class SonoCipher: NSObject {
    @objc(seal:key:nonce:)
    public func seal(_ path: String, key: String, nonce: String) -> Bool {
        rewrite(path, key, nonce) { data, key, nonce in
            let box = try AES.GCM.seal(data, using: key, nonce: nonce)
            return box.ciphertext + box.tag
        }
    }

    @objc(unseal:key:nonce:)
    public func unseal(_ path: String, key: String, nonce: String) -> Bool {
        rewrite(path, key, nonce) { data, key, nonce in
            let box = try AES.GCM.SealedBox(nonce: nonce, ciphertext: data.dropLast(16), tag: data.suffix(16))
            return try AES.GCM.open(box, using: key)
        }
    }

    @objc(verify:key:message:)
    public func verify(_ signature: String, key: String, message: String) -> Bool {
        guard let signature = Data(base64Encoded: signature), let raw = Data(base64Encoded: key),
            let message = Data(base64Encoded: message),
            let key = try? Curve25519.Signing.PublicKey(rawRepresentation: raw)
        else { return false }
        return key.isValidSignature(signature, for: message)
    }

    private func rewrite(
        _ path: String, _ key: String, _ nonce: String, change: (Data, SymmetricKey, AES.GCM.Nonce) throws -> Data
    ) -> Bool {
        guard let key = Data(base64Encoded: key), let nonce = Data(base64Encoded: nonce) else { return false }
        let file = URL(fileURLWithPath: path)
        return autoreleasepool {
            do {
                try change(Data(contentsOf: file), SymmetricKey(data: key), AES.GCM.Nonce(data: nonce)).write(to: file)
                return true
            } catch {
                return false
            }
        }
    }
}
