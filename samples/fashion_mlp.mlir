// Sorts Fashion-MNIST's pictures of clothes into ten kinds, with one hidden layer of 128 units.
//
//   irc train samples/fashion_mlp.mlir
//   irc run samples/fashion_mlp.mlir --entry accuracy --weights weights.safetensors \
//       --input /usr/share/datasets/fashion-mnist/t10k-*

module attributes {
  irc.train = {learning_rate = 0.2, schedule = cosine, batch_size = 64, epochs = 15},
  irc.data = ["/usr/share/datasets/fashion-mnist/train-images-idx3-ubyte.gz",
              "/usr/share/datasets/fashion-mnist/train-labels-idx1-ubyte.gz"],
  irc.validate = ["/usr/share/datasets/fashion-mnist/t10k-images-idx3-ubyte.gz",
                  "/usr/share/datasets/fashion-mnist/t10k-labels-idx1-ubyte.gz"],
  irc.data_hint = "`apt install dataset-fashion-mnist` gets the data; or download its four files from https://github.com/zalandoresearch/fashion-mnist, and pass `--input train-* --validate t10k-*`"
} {
  graph.variable @w1 {trainable, init = #graph.uniform<fan_in>} : tensor<784x128xf32>
  graph.variable @b1 {trainable, init = 0.0} : tensor<128xf32>
  graph.variable @w2 {trainable, init = #graph.uniform<fan_in>} : tensor<128x10xf32>
  graph.variable @b2 {trainable, init = 0.0} : tensor<10xf32>

  // Pixels come as they are in the files, from 0 to 255.
  func.func @predict(%images: tensor<?x784xf32>) -> tensor<?x10xf32> {
    %w1 = graph.read @w1
    %b1 = graph.read @b1
    %w2 = graph.read @w2
    %b2 = graph.read @b2
    %x = graph.multiply %images, 0.003921569  // 1/255
    %z = nn.dense %x, %w1, %b1
    %h = nn.relu %z
    %scores = nn.dense %h, %w2, %b2
    return %scores
  }

  func.func @loss(%images: tensor<?x784xf32>, %labels: tensor<?xi32>) -> tensor<f32> {
    %scores = call @predict(%images)
    %each = nn.softmax_cross_entropy %scores, %labels
    %loss = nn.mean %each
    return %loss
  }

  func.func @accuracy(%images: tensor<?x784xf32>, %labels: tensor<?xi32>) -> tensor<f32> {
    %scores = call @predict(%images)
    %guesses = graph.argmax %scores {axis = 1}
    %is_right = graph.equal %guesses, %labels
    %accuracy = graph.mean %is_right
    return %accuracy
  }
}
