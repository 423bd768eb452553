// Go's assembly for ciphers, digests and big numbers, until it is killed.
package main

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha1"
	"crypto/sha512"
	"math/big"
)

func main() {
	data := make([]byte, 32<<10)
	block, _ := aes.NewCipher(data[:32])
	gcm, _ := cipher.NewGCM(block)
	key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	for {
		sealed := gcm.Seal(nil, data[:12], data, nil)
		sha1.Sum(sealed)
		digest := sha512.Sum512(sealed)
		ecdsa.SignASN1(rand.Reader, key, digest[:])
		number := new(big.Int).SetBytes(sealed[:64])
		number.Exp(number, number, key.Params().P)
	}
}
