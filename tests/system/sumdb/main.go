// Judges remit's checkpoints and proofs with Go's own note and tlog packages.
//
//	sumdb KEY checkpoint NOTE
//	sumdb KEY inclusion PROOF RECORD
//	sumdb KEY consistency PROOF OLD-NOTE
//
// All but KEY name files. It exits 1 if they do not verify.
package main

import (
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

func check(err error) {
	if err != nil {
		log.Fatal("refused: ", err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// tlog.ParseTree accepts no origin but Go's own.
func openCheckpoint(key note.Verifier, signed []byte) tlog.Tree {
	lines := strings.Split(must(note.Open(signed, note.VerifierList(key))).Text, "\n")
	if len(lines) != 4 || lines[0] != key.Name() {
		check(fmt.Errorf("not a checkpoint of %s", key.Name()))
	}
	return tlog.Tree{N: must(strconv.ParseInt(lines[1], 10, 64)), Hash: must(tlog.ParseHash(lines[2]))}
}

// Both kinds of proof are a lead, a number, hashes, an empty line and a checkpoint.
func openProof(key note.Verifier, proof []byte, lead string) (int64, []tlog.Hash, tlog.Tree) {
	head, signed, _ := strings.Cut(string(proof), "\n\n")
	if !strings.HasPrefix(head, lead) {
		check(fmt.Errorf("the proof does not start with %q", lead))
	}
	lines := strings.Split(head[len(lead):], "\n")
	var hashes []tlog.Hash
	for _, line := range lines[1:] {
		hashes = append(hashes, must(tlog.ParseHash(line)))
	}
	return must(strconv.ParseInt(lines[0], 10, 64)), hashes, openCheckpoint(key, []byte(signed))
}

func file(argument int) []byte {
	return must(os.ReadFile(os.Args[argument]))
}

func main() {
	key := must(note.NewVerifier(os.Args[1]))
	switch os.Args[2] {
	case "checkpoint":
		fmt.Println(openCheckpoint(key, file(3)).N)
	case "inclusion":
		index, hashes, tree := openProof(key, file(3), "c2sp.org/tlog-proof@v1\nindex ")
		check(tlog.CheckRecord(hashes, tree.N, tree.Hash, index, tlog.RecordHash(file(4))))
	case "consistency":
		size, hashes, tree := openProof(key, file(3), "old ")
		check(tlog.CheckTree(hashes, tree.N, tree.Hash, size, openCheckpoint(key, file(4)).Hash))
	default:
		panic("unknown mode")
	}
}
