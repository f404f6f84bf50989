// Checks a running log with Go's sumdb packages. It reads its input as JSON on standard input.
package main

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

var input struct {
	URL, Key, APIKey string
	Checkpoints      []string
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func require(ok bool, what string) {
	if !ok {
		log.Panic(what)
	}
}

func get(path string) []byte {
	request := must(http.NewRequest("GET", input.URL+path, nil))
	request.Header.Set("Authorization", "Bearer "+input.APIKey)
	response := must(http.DefaultClient.Do(request))
	defer response.Body.Close()
	require(response.StatusCode == 200, path+": "+response.Status)
	return must(io.ReadAll(response.Body))
}

func open(checkpoint string) tlog.Tree {
	verifier := must(note.NewVerifier(input.Key))
	lines := strings.Split(must(note.Open([]byte(checkpoint), note.VerifierList(verifier))).Text, "\n")
	require(len(lines) == 4 && lines[0] == verifier.Name(), "not a checkpoint of this log")
	return tlog.Tree{N: must(strconv.ParseInt(lines[1], 10, 64)), Hash: must(tlog.ParseHash(lines[2]))}
}

// Go's paths hold the tile's height, and call entry bundles "data".
func tilePath(tile tlog.Tile) string {
	return "/log/tile/" + strings.Replace(strings.TrimPrefix(tile.Path(), "tile/8/"), "data", "entries", 1)
}

type tiles struct{}

func (tiles) Height() int                     { return 8 }
func (tiles) SaveTiles([]tlog.Tile, [][]byte) {}
func (tiles) ReadTiles(wanted []tlog.Tile) (data [][]byte, _ error) {
	for _, tile := range wanted {
		data = append(data, get(tilePath(tile)))
	}
	return data, nil
}

func leaves(size int64) (all [][]byte) {
	for start := int64(0); start < size; start += 256 {
		tile := tlog.Tile{H: 8, L: -1, N: start / 256, W: 256}
		if size-start < 256 {
			tile.W = int(size - start)
		}
		for bundle := bytes.NewBuffer(get(tilePath(tile))); bundle.Len() > 0; {
			all = append(all, bundle.Next(int(binary.BigEndian.Uint16(bundle.Next(2)))))
		}
	}
	return all
}

func checkInclusion(index int64, leaf []byte) {
	head, checkpoint, _ := strings.Cut(string(get(fmt.Sprintf("/v1/entries/%d/proof", index))), "\n\n")
	lines := strings.Split(head, "\n")
	require(lines[0] == "c2sp.org/tlog-proof@v1" && lines[1] == fmt.Sprint("index ", index), "not a tlog-proof")
	var proof tlog.RecordProof
	for _, line := range lines[2:] {
		proof = append(proof, must(tlog.ParseHash(line)))
	}
	tree := open(checkpoint)
	check(tlog.CheckRecord(proof, tree.N, tree.Hash, index, tlog.RecordHash(leaf)))
	require(tlog.CheckRecord(proof, tree.N, tree.Hash, index, tlog.RecordHash(leaf[1:])) != nil, "a changed leaf passed")
}

func main() {
	check(json.NewDecoder(os.Stdin).Decode(&input))
	var trees []tlog.Tree
	for _, checkpoint := range input.Checkpoints {
		trees = append(trees, open(checkpoint))
	}
	for n, tree := range trees {
		// This reader checks every tile against the tree's root.
		hashes := tlog.TileHashReader(tree, tiles{})
		for _, old := range trees[:n+1] {
			check(tlog.CheckTree(must(tlog.ProveTree(tree.N, old.N, hashes)), tree.N, tree.Hash, old.N, old.Hash))
			var served struct{ Proof tlog.TreeProof }
			check(json.Unmarshal(get(fmt.Sprintf("/log/consistency?from=%d&to=%d", old.N, tree.N)), &served))
			check(tlog.CheckTree(served.Proof, tree.N, tree.Hash, old.N, old.Hash))
		}
	}

	latest := trees[len(trees)-1]
	all := leaves(latest.N)
	var indexes []int64
	for index := range all {
		indexes = append(indexes, tlog.StoredHashIndex(0, int64(index)))
	}
	for index, hash := range must(tlog.TileHashReader(latest, tiles{}).ReadHashes(indexes)) {
		require(hash == tlog.RecordHash(all[index]), "a bundle disagrees with its tile")
		checkInclusion(int64(index), all[index])
	}
	fmt.Printf("%d checkpoints, %d entries\n", len(trees), len(all))
}
